//! Every way in which a request can fail, with its status.

use axum::{
    Json,
    http::{HeaderValue, StatusCode, header},
    response::{IntoResponse, Response},
};
use serde_json::json;

use crate::service::logs::throttled;

/// An answer that holds no verdict.
#[derive(Debug, thiserror::Error)]
pub(super) enum Problem {
    #[error("{cause}")]
    BadRequest { cause: String },
    #[error("send the server's token as `Authorization: Bearer TOKEN`")]
    Unauthorized,
    #[error("requests from web pages are refused; leave out the `Origin` header")]
    Browser,
    #[error("a server without a token answers only to the host names localhost, 127.0.0.1 and [::1]")]
    Host,
    #[error("{cause}")]
    NotFound { cause: String },
    #[error("this path does not take that method; see /openapi.json")]
    Method,
    #[error("the body arrived too slowly")]
    Slow,
    #[error("{cause}")]
    Unwanted { cause: String },
    #[error("the task's result is NOT of this output; do not act on the output")]
    OtherOutput,
    #[error("the body has more than {limit} {unit}; send it in several requests")]
    TooLarge { limit: usize, unit: &'static str },
    #[error("the body is encoded; send it without a `Content-Encoding`")]
    Encoded,
    #[error("the server is busy and has not acted on this request; send it again")]
    Busy,
    #[error("the server is {state}")]
    Unavailable { state: &'static str },
}

impl Problem {
    /// The ledger has failed, and the process is ending.
    pub const FAILED: Self = Self::Unavailable { state: "stopping after an error" };

    pub fn bad_request(cause: impl ToString) -> Self {
        Self::BadRequest { cause: cause.to_string() }
    }

    pub fn not_found(cause: impl ToString) -> Self {
        Self::NotFound { cause: cause.to_string() }
    }

    pub fn unwanted(cause: impl ToString) -> Self {
        Self::Unwanted { cause: cause.to_string() }
    }

    fn status(&self) -> StatusCode {
        match self {
            Self::BadRequest { .. } => StatusCode::BAD_REQUEST,
            Self::Unauthorized => StatusCode::UNAUTHORIZED,
            Self::Browser | Self::Host => StatusCode::FORBIDDEN,
            Self::NotFound { .. } => StatusCode::NOT_FOUND,
            Self::Method => StatusCode::METHOD_NOT_ALLOWED,
            Self::Slow => StatusCode::REQUEST_TIMEOUT,
            Self::Unwanted { .. } | Self::OtherOutput => StatusCode::CONFLICT,
            Self::TooLarge { .. } => StatusCode::PAYLOAD_TOO_LARGE,
            Self::Encoded => StatusCode::UNSUPPORTED_MEDIA_TYPE,
            Self::Busy => StatusCode::TOO_MANY_REQUESTS,
            Self::Unavailable { .. } => StatusCode::SERVICE_UNAVAILABLE,
        }
    }
}

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        let (status, error) = (self.status(), self.to_string());
        if status != StatusCode::NOT_FOUND {
            throttled!(status = status.as_u16(), error, "request refused");
        }
        let body = match self {
            Self::OtherOutput => json!({ "error": error, "output_matches": false }),
            _ => json!({ "error": error }),
        };
        let mut response = (status, Json(body)).into_response();
        let headers = response.headers_mut();
        match self {
            Self::Busy | Self::Unavailable { .. } => headers.insert(header::RETRY_AFTER, HeaderValue::from(1)),
            Self::Unauthorized => headers.insert(header::WWW_AUTHENTICATE, HeaderValue::from_static("Bearer")),
            _ => None,
        };
        response
    }
}
