//! Opens keystores. A password comes from a file or the terminal, never from an argument.

use std::{
    io::ErrorKind,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, bail, ensure};
use quorate::{
    bls::SecretKey,
    formats::{Source, read_secret},
    protocol::limits::MAX_KEY_FILE_BYTES,
    validator::{Keystore, Password},
};
use zeroize::Zeroizing;

use super::input;

// `--password-file`.
#[derive(clap::Args)]
pub struct PasswordArgs {
    /// A file that holds the keystore's password [default: ask on the terminal]
    #[arg(long, value_name = "FILE", env = "QUORATE_PASSWORD_FILE", hide_env_values = true)]
    password_file: Option<PathBuf>,
}

fn ask(prompt: &str) -> Result<Password> {
    let typed = rpassword::prompt_password(prompt).context("cannot ask for the password; pass --password-file")?;
    Ok(Password::new(&Zeroizing::new(typed)))
}

impl PasswordArgs {
    fn read(path: &Path) -> Result<Password> {
        // The name is not shown: it may be a mistaken password.
        match read_secret(path) {
            Ok(text) => Ok(Password::new(&text)),
            Err(error) => match error.kind() {
                ErrorKind::FileTooLarge => bail!("the password file is larger than {MAX_KEY_FILE_BYTES} bytes"),
                ErrorKind::InvalidData => Err(error).context("the password file is not UTF-8 text"),
                _ => Err(error).context("cannot read the password file"),
            },
        }
    }

    /// The password for a new keystore. On the terminal it is asked for twice.
    pub fn choose(&self) -> Result<Password> {
        if let Some(path) = &self.password_file {
            return Self::read(path);
        }
        let password = ask("New password: ")?;
        ensure!(password == ask("The same again: ")?, "the passwords differ");
        Ok(password)
    }

    /// The key in a keystore.
    pub fn unlock(&self, path: &Path) -> Result<SecretKey> {
        let name = || path.display().to_string();
        let keystore =
            Keystore::from_json(&input::json(Source::open(path)?, MAX_KEY_FILE_BYTES)?).with_context(name)?;
        let password = self.password_file.as_deref().map_or_else(|| ask("Password: "), Self::read)?;
        keystore.decrypt(&password).with_context(name)
    }
}
