"""The package's exceptions. A file that cannot be opened raises OSError, and a bad signature raises nothing."""


class Error(Exception):
    """The base of Quorate's own exceptions."""


class BackendError(Error):
    """This CPU cannot run the back end that was asked for."""


class BadKeyError(Error, ValueError):
    """A key or its proof of possession is refused, or a committee's index names no key."""


class FormatError(Error, ValueError):
    """A whole file or buffer cannot be read. A fault in one certificate is a verdict instead."""


class SetError(FormatError):
    """A validator set breaks a rule, or does not belong with the others."""


class LedgerError(Error):
    """A ledger cannot be opened or cannot go on. No verdict that it has reported is lost."""
