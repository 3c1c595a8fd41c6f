//! What a status means for a sink, as far as Google's APIs agree on it.

use vector_gcp_sink::{Refusal, RefusalKind};

use crate::{Code, Status};

/// INVALID_ARGUMENT with one of these in its text is about the call, not about a record in it.
const ABOUT_THE_CALL: &[&str] = &[
    "resource name",
    "resource field",
    "[topics] name",
    "topic name",
    "api key",
    "x-goog-",
    "not found or deleted",
];

impl Status {
    /// The usual meaning of this status for a call that needs `permission`, which `role` grants.
    pub fn classify(self, permission: &str, role: &str) -> Refusal {
        use RefusalKind::{Denied, Fatal, Overloaded, Rejected, TimedOut, Transient};

        match self.code {
            Code::ResourceExhausted => self.refusal(Overloaded, ""),
Code::DeadlineExceeded => self.refusal(TimedOut, ""),
            code if code.is_transient() => self.refusal(Transient, ""),
            Code::InvalidArgument if self.mentions(ABOUT_THE_CALL) => {
                self.refusal(Fatal, "Check the project, the destination's name and the credentials")
            }
            Code::InvalidArgument => self.refusal(Rejected, ""),
            Code::PermissionDenied => {
                self.refusal(Denied, &format!("The account needs {permission}: grant it {role}, and check that the API is enabled"))
            }
            Code::Unauthenticated => self.refusal(Denied, "Check the credentials; a fresh token was refused too"),
            _ => self.refusal(Denied, ""),
        }
    }

    /// This status as a refusal of some kind, with a remedy unless that is empty.
    pub fn refusal(self, kind: RefusalKind, remedy: &str) -> Refusal {
        Refusal {
            kind,
            status: self.code.name(),
            message: self.message,
            remedy: (!remedy.is_empty()).then(|| remedy.into()),
            retry_after: None,
        }
    }

    /// Whether the message has one of these lower-case phrases. A schema error never does, since
    /// it quotes the record, which may say anything.
    pub fn mentions(&self, phrases: &[&str]) -> bool {
        let message = self.message.to_ascii_lowercase();
        !message.contains("schema") && phrases.iter().any(|phrase| message.contains(phrase))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_records_own_fault_is_a_rejection() {
        let kind = |code, message| Status::new(code, message).classify("p", "r").kind;
        assert_eq!(
            kind(Code::InvalidArgument, "Message failed schema validation: api key"),
            RefusalKind::Rejected
        );
        assert_eq!(
            kind(Code::InvalidArgument, "Invalid resource name given (name=x)"),
            RefusalKind::Fatal
        );
        assert_eq!(kind(Code::InvalidArgument, "API key not valid."), RefusalKind::Fatal);
        for code in [
            Code::PermissionDenied,
            Code::Unauthenticated,
            Code::FailedPrecondition,
            Code::Unimplemented,
        ] {
            assert_eq!(kind(code, ""), RefusalKind::Denied);
        }
    }
}
