"""An exception as the one message that a command's user sees."""


def as_message(error: Exception) -> str:
    """The error's own words, and then its notes."""
    parts = [_words_of(error), *getattr(error, "__notes__", ())]
    return ". ".join(part.rstrip(".") for part in parts)


def _words_of(error: Exception) -> str:
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}" if error.filename else error.strerror
    if isinstance(error, MemoryError):
        return str(error) or "memory ran out"
    if isinstance(error, ValueError | TypeError | OSError | ImportError):
        return str(error)
    return f"{type(error).__name__}: {error} (rsframe --traceback … shows where)"
