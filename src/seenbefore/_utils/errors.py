"""The error that users can act on."""


class InputError(ValueError):
    """Data, an option or a saved state that cannot be used. The message names the cause.

    Example:
        >>> import seenbefore as sb
        >>> try:
        ...     sb.Tracker().update("high")
        ... except sb.InputError as error:
        ...     print("high" in str(error))
        True
    """
