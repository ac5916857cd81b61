"""The web server. It listens on loopback, and answers only its own page."""

import base64
import json
import socket
from collections.abc import Callable
from dataclasses import asdict
from functools import partial
from typing import Any

import uvicorn
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.middleware import Middleware
from starlette.middleware.base import BaseHTTPMiddleware, RequestResponseEndpoint
from starlette.middleware.trustedhost import TrustedHostMiddleware
from starlette.requests import Request
from starlette.responses import HTMLResponse, JSONResponse, PlainTextResponse, Response
from starlette.routing import Route

from sdcore.errors import Error
from sdcore.running.job import whole_number
from sdcore.support.arrays import Floats
from sdcore.views.explore.assembly import PAGE, assemble
from sdcore.views.explore.model_panel import ModelPanel
from sdcore.views.explore.panel import Ask, Curves, Json, drawn_rows
from sdcore.views.explore.session import Session

HOST = "127.0.0.1"
HEADERS = {
    "Content-Security-Policy": "frame-ancestors 'none'",  # the page itself holds the rest
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-cache",
}


def listen(port: int) -> socket.socket:
    """Port 0 is any free one."""
    try:
        listener = socket.create_server((HOST, port))
    except OSError as error:
        raise Error(f"cannot listen on port {port}: {error.strerror}") from error
    # Otherwise each small answer waits some 40 ms for an acknowledgement of its headers.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def serve(session: Session, listener: socket.socket) -> None:
    uvicorn.Server(configured(session)).run([listener])


def configured(session: Session) -> uvicorn.Config:
    return uvicorn.Config(application(session), log_level="warning", lifespan="off", ws="none")


def application(session: Session) -> Starlette:
    page = assemble(PAGE / "served.js", {"connect-src": "'self'"})
    routes = [Route("/", lambda request: HTMLResponse(page))]
    routes += [
        Route(f"/api/{name}", partial(_call, partial(answer, session)), methods=["POST"])
        for name, answer in ANSWERS.items()
    ]
    guards = [
        Middleware(TrustedHostMiddleware, allowed_hosts=[HOST, "localhost"]),
        Middleware(BaseHTTPMiddleware, dispatch=_same_origin),
    ]
    return Starlette(routes=routes, middleware=guards)


async def _same_origin(request: Request, proceed: RequestResponseEndpoint) -> Response:
    own = f"http://{request.headers['host']}"
    site = request.headers.get("sec-fetch-site", "none")
    if request.headers.get("origin", own) != own or site not in ("none", "same-origin"):
        return PlainTextResponse("Requests from other origins are refused.", 403)
    response = await proceed(request)
    response.headers.update(HEADERS)
    return response


async def _call(answer: Callable[[Json], Json], request: Request) -> Response:
    try:
        body = _read(await request.body())
        return JSONResponse(await run_in_threadpool(answer, body))
    except Error as error:
        return JSONResponse({"error": str(error)}, 422)
    except MemoryError:
        return JSONResponse({"error": "there is not enough memory for this run"}, 422)


def _read(content: bytes) -> Json:
    try:
        return dict(json.loads(content))
    except (ValueError, TypeError, RecursionError) as error:
        raise Error(f"the request is not a JSON object: {error}") from error


def _ask(body: Json) -> Ask:
    def numbers(values: Any) -> dict[str, float]:
        return {name: float(value) for name, value in values.items()}

    try:
        return Ask(
            numbers(body.get("values", {})),
            [str(name) for name in body.get("outputs", ())],
            body.get("seed", 0),
            bool(body.get("fan")),
            body.get("until", 0),
            [(time, numbers(values)) for time, values in body.get("changes", ())],
            [str(name) for name in body.get("scenarios", ())],
            whole_number("lines", body["lines"], 1) if "lines" in body else None,
            bool(body.get("follow")),
        )
    except (ValueError, TypeError, AttributeError, OverflowError) as error:
        raise Error(f"each slider's value must be a number: {error}") from error


def _state(session: Session, body: Json) -> Json:
    """The panel is described again only if the page's version of it is old."""
    session.refresh()
    state: Json = {"version": session.version, "fault": session.error}
    if body.get("version") != state["version"]:
        state["panel"] = session.panel.describe()
    return state


def _packed(values: Floats) -> str:
    """Raw doubles are quicker than decimals, and JSON has no NaN."""
    return base64.b64encode(values.astype("<f8").tobytes()).decode()


def _run(session: Session, body: Json) -> Json:
    answer = session.panel.run(ask := _ask(body))
    rows = drawn_rows(len(answer.time)) if ask.lines else slice(None)

    def packed(series: Curves) -> Json:
        values = series.values[rows].transpose(1, 2, 0)
        return series._asdict() | {"values": _packed(values), "runs": values.shape[1]}

    return {
        "time": _packed(answer.time[rows]),
        "dates": None if answer.dates is None else _packed(answer.dates[rows]),
        "series": [series and packed(series) for series in answer.series],
        "following": answer.following,
        "stopped": answer.stopped,
    }


def _settings(session: Session, body: Json) -> Json:
    return {"text": session.panel.settings(_ask(body))}


def _equations(session: Session) -> ModelPanel:
    if not isinstance(session.panel, ModelPanel):
        raise Error("this panel has no equations")
    return session.panel


def _sliders(session: Session, body: Json) -> Json:
    return {"sliders": [asdict(slider) for slider in _equations(session).sliders(_ask(body))]}


def _variable(session: Session, body: Json) -> Json:
    return _equations(session).entry(body.get("name", ""))


def _diagram(session: Session, body: Json) -> Json:
    panel = _equations(session)
    view = panel.atlas.choose(body.get("view"), body.get("group"), body.get("around"))
    return {"svg": panel.draw([view])[0]}


ANSWERS = {
    "state": _state,
    "run": _run,
    "sliders": _sliders,
    "settings": _settings,
    "variable": _variable,
    "diagram": _diagram,
}
