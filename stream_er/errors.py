"""Faults that a user can mend. Any other exception is a bug of ours."""


class UserError(Exception):
    """The message names the cause and the remedy, and is shown without a traceback."""


class InputError(UserError, ValueError):
    """A record, file, decision or setting that cannot be used."""


class NotFoundError(InputError):
    """No such record, entity or model."""


class ContradictionError(InputError):
    """A decision that the standing decisions rule out."""


class StateError(UserError):
    """The state folder, the broker or a topic is not as it must be."""


class ReplacedError(StateError):
    """Another worker has the sole right to publish now."""


class UnavailableError(StateError):
    """A shard or the lead is starting or out of reach. The same call may work later."""
