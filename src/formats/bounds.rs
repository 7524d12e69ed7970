//! The limits on a certificate's size that hold in every form.

use crate::protocol::{
    Statement,
    limits::{MAX_FOREIGN_MESSAGE_BYTES, MAX_RECORD_BYTES},
};

pub(super) fn too_long() -> String {
    format!("it is longer than the limit of {MAX_RECORD_BYTES} bytes")
}

pub(super) fn check_message(statement: &Statement) -> Result<(), String> {
    match statement {
        Statement::Foreign { message } if message.len() > MAX_FOREIGN_MESSAGE_BYTES => {
            Err(format!("`message` is longer than the limit of {MAX_FOREIGN_MESSAGE_BYTES} bytes"))
        }
        _ => Ok(()),
    }
}
