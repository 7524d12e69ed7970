//! Keeps the password in a URL out of error messages, wherever on the command line the URL was put by mistake.

use std::ffi::OsString;

/// `message` without the credentials of any URL among the command's arguments.
pub fn hide(mut message: String, arguments: &[OsString]) -> String {
    for argument in arguments {
        let argument = argument.to_string_lossy();
        // An argument may be a list of URLs.
        for after_scheme in argument.split("://").skip(1) {
            if let Some((credentials, _)) = after_scheme.rsplit_once('@') {
                message = message.replace(&format!("{credentials}@"), "***@");
            }
        }
    }
    message
}
