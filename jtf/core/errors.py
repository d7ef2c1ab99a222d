"""TensorFlow's error classes. Each message gives a cause, and where known a node and a remedy."""

from typing import Any, ClassVar, Self


class OpError(Exception):
    """The base of every error that running or loading a graph can raise."""

    error_code: ClassVar[int] = 2
    usual_remedy: ClassVar[str] = ""

    def __init__(self, node_def: Any, op: Any, message: str, *args: Any) -> None:
        super().__init__(node_def, op, message)
        self.node_def, self.op, self.message = node_def, op, message
        self.cause, self.remedy, self.place = message, "", ""

    @classmethod
    def because(cls, cause: str, remedy: str = "", place: str = "") -> Self:
        """Builds the error. `place` holds the lines that describe the failing node."""
        lines = [cause, place, remedy and f"  remedy: {remedy}"]
        error = cls(None, None, "\n".join(filter(None, lines)))
        error.cause, error.remedy, error.place = cause, remedy, place
        return error

    def at(self, place: str) -> Self:
        """The same error with its node described, unless an inner node is already named."""
        if self.place:
            return self
        return self.because(self.cause, self.remedy or self.usual_remedy, place)

    def __str__(self) -> str:
        return self.message


class CancelledError(OpError):
    """The operation was cancelled."""

    error_code = 1


class UnknownError(OpError):
    """A failure that fits no other class."""

    error_code = 2


class InvalidArgumentError(OpError):
    """An op was given a value, shape, dtype or attribute that it does not accept."""

    error_code = 3
    usual_remedy = "check the values and shapes that reach this node from the inputs you passed"


class DeadlineExceededError(OpError):
    """A deadline passed first."""

    error_code = 4


class NotFoundError(OpError):
    """A file, tensor, function or kernel does not exist."""

    error_code = 5
    usual_remedy = "check that what the node names exists"


class AlreadyExistsError(OpError):
    """What was to be created exists already."""

    error_code = 6


class PermissionDeniedError(OpError):
    """The operation is not allowed, such as a loaded model reading outside its folder."""

    error_code = 7


class ResourceExhaustedError(OpError):
    """Memory or a stated limit ran out."""

    error_code = 8
    usual_remedy = "use smaller inputs"


class FailedPreconditionError(OpError):
    """State is not ready, such as a variable that has no value yet."""

    error_code = 9
    usual_remedy = "initialise or restore the state that this node uses"


class AbortedError(OpError):
    """The operation was abandoned, usually because of a concurrent one."""

    error_code = 10


class OutOfRangeError(OpError):
    """A read went past the end."""

    error_code = 11


class UnimplementedError(OpError):
    """jtf lacks this op, attribute or dtype."""

    error_code = 12
    usual_remedy = "feed this node's outputs, or add a kernel with jtf.kernels.register_kernel"


class InternalError(OpError):
    """An invariant was broken."""

    error_code = 13


class UnavailableError(OpError):
    """A device or service cannot be reached."""

    error_code = 14


class DataLossError(OpError):
    """A file is damaged or cut short."""

    error_code = 15


class UnauthenticatedError(OpError):
    """Credentials are missing or wrong."""

    error_code = 16


class OperatorNotAllowedInGraphError(TypeError):
    """Python asked for the value of a tensor that is being traced."""
