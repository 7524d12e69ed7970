//! Keeps the password in a URL out of error messages, wherever on the command line the URL was put by mistake.

use std::env;

/// `message` without the credentials of any URL among this process's arguments.
pub fn hide(mut message: String) -> String {
    for argument in env::args_os() {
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
