"""Why there is no page. These are returned, not raised: several links may share one."""


class Failure:
    """A page that could not be had. It is listed, and the next run tries again."""

    def __init__(self, message: str, status: int = 0) -> None:
        self.message = message
        self.status = status
        self.is_gone = status in (404, 410)


class LeftOut(Failure):
    """A link that is not to be saved. It is a failure only where a listing depends on it."""

    def __init__(self, reason: str, remedy: str = "") -> None:
        super().__init__(f"{reason}; {remedy}" if remedy else reason)
        self.reason = reason
