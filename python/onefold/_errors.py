"""The exceptions, one for each way in which the command fails."""


class OnefoldError(Exception):
    """Any failure. Raised as itself if the command is missing, crashed or was killed."""

    __module__ = "onefold"


class JobError(OnefoldError):
    """The job or an option is wrong."""

    __module__ = "onefold"


class DataError(OnefoldError):
    """The data or a service failed."""

    __module__ = "onefold"
