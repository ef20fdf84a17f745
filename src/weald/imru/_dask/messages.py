"""How a worker's answer, or its failure, travels to the driver."""

import traceback
from collections.abc import Awaitable, Iterator
from contextlib import contextmanager
from typing import Any

from weald._errors import InputError, RunError


class Lost(Exception):
    """A worker or a connection failed. The round can be tried again."""


class Failed(Exception):
    """The job's own code raised an error, so another try would only raise it again."""

    def __init__(self, bad_input: bool, message: str, trace: str) -> None:
        super().__init__(bad_input, message, trace)

    def for_user(self) -> Exception:
        bad_input, message, trace = self.args
        error = InputError(message) if bad_input else RunError(message)
        error.add_note(f"On the worker:\n{trace}")
        return error


@contextmanager
def users_code(place: str) -> Iterator[None]:
    """Errors go back as text: an exception need not survive pickling, nor exist on the driver."""
    try:
        yield
    except InputError as error:
        raise Failed(True, str(error), traceback.format_exc()) from None
    except BaseException as error:
        cause = f"{type(error).__name__}: {error}".removesuffix(": ")
        raise Failed(False, f"{place}: {cause}", traceback.format_exc()) from None


async def sealed(answer: Awaitable[Any], address: str) -> dict[str, Any]:
    try:
        return {"answer": await answer}
    except Failed as failure:
        return {"failed": failure.args}
    except Lost as loss:
        return {"lost": str(loss)}
    except Exception as error:
        return {"lost": f"{address} reports {type(error).__name__}: {error}"}


def opened(reply: Any, address: str) -> Any:
    match reply:
        case {"answer": answer}:
            return answer
        case {"failed": details}:
            raise Failed(*details)
        case {"lost": reason}:
            raise Lost(reason)
    raise Lost(f"{address} has restarted")  # and so does not know the call
