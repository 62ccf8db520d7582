"""An index's endpoints. Changes have a thread of their own, so that queries go on meanwhile."""

import asyncio
import logging
import re
from collections.abc import Callable
from concurrent.futures import Executor, ThreadPoolExecutor
from typing import TYPE_CHECKING, TypeVar

from fastapi import APIRouter, HTTPException

from data_utils.errors import DataError
from pairlab.errors import PairlabError
from pairlab.inference.errors import InferenceError
from pairlab.serving import bodies
from pairlab.serving.admission import Limits

if TYPE_CHECKING:
    from pairlab.duplicates.index import Index

logger = logging.getLogger(__name__)
Result = TypeVar("Result")

QUERY_THREADS = 2
NAME_OF_ROWS = re.compile(r"<\w+: list>")  # what the library's messages call rows in memory
LEADING_NAME = re.compile(rf"^{NAME_OF_ROWS.pattern}[:,] ")
ADVICE_ON_FLAGS = re.compile(r"(?<=\.) [^.]* --\w.*")  # which a caller cannot follow


def _is_callers_mistake(error: PairlabError) -> bool:
    """Tell bad rows and ids from a full disk, a damaged file or a missing model, which have another error as cause."""
    return isinstance(error, DataError) or (isinstance(error, InferenceError) and error.__cause__ is None)


async def _run(threads: Executor, field: str, call: Callable[[], Result]) -> Result:
    try:
        return await asyncio.wrap_future(threads.submit(call))
    except PairlabError as error:
        if _is_callers_mistake(error):
            message = ADVICE_ON_FLAGS.sub("", str(error))
            message = NAME_OF_ROWS.sub("the request", LEADING_NAME.sub("", message))
            raise HTTPException(422, f"{field}: {message}") from None
        logger.error(f"error: {error}")
        raise HTTPException(503, "The index cannot be used now. The server's log says why.") from None


def index_routes(index: "Index", limits: Limits) -> APIRouter:
    router = APIRouter(prefix="/index")
    readers = ThreadPoolExecutor(QUERY_THREADS, "query")
    writer = ThreadPoolExecutor(1, "change")

    @router.post("/query")
    async def query(body: bodies.QueryBody) -> bodies.Pairs:
        """List the likeliest duplicates of each row, which is not added."""
        limits.check_size("rows", body.rows)
        pairs = await _run(readers, "rows", lambda: index.query(body.rows, top_k=body.top_k).to_dict("records"))
        return bodies.Pairs(pairs=pairs)

    @router.post("/add")
    async def add(body: bodies.RowsBody) -> bodies.Added:
        """Store rows. They are on disk before the answer is sent."""
        limits.check_size("rows", body.rows)
        return await _run(writer, "rows", lambda: bodies.Added(added=index.add(body.rows), records=len(index)))

    @router.post("/remove")
    async def remove(body: bodies.RemoveBody) -> bodies.Size:
        """Remove the records with these ids. If one is unknown, none is removed."""
        limits.check_size("ids", body.ids)
        await _run(writer, "ids", lambda: index.remove(body.ids))
        return bodies.Size(records=await _run(writer, "ids", index.__len__))

    return router
