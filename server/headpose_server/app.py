"""The FastAPI application: routes behind the guards, and its OpenAPI document."""

from collections.abc import Iterable
from typing import Any

from fastapi import APIRouter, FastAPI
from fastapi.exceptions import RequestValidationError, WebSocketRequestValidationError
from fastapi.middleware import Middleware
from fastapi.middleware.cors import CORSMiddleware
from fastapi.responses import Response
from starlette.requests import HTTPConnection
from starlette.types import Receive, Scope, Send

from headpose.result import MESSAGE_VERSION
from headpose_server.control import HEALTH_PATHS
from headpose_server.guard import Guard, Rules
from headpose_server.refusals import BodyLimits, RefusalError, invalid
from headpose_server.schemas import Detail
from headpose_server.streams import UPLOAD_PATH
from headpose_server.viewer import VIEWER_PATHS


class _App(FastAPI):
    def openapi(self) -> dict[str, Any]:
        """FastAPI cannot see the token, since middleware checks it."""
        document = super().openapi()
        document["security"] = [{}, {"bearer": []}, {"query": []}]
        document["components"]["securitySchemes"] = {
            "bearer": {"type": "http", "scheme": "bearer"},
            "query": {"type": "apiKey", "in": "query", "name": "token"},
        }
        for path in HEALTH_PATHS:
            document["paths"][path]["get"]["security"] = []
        return document


def create_app(routers: Iterable[APIRouter], rules: Rules) -> FastAPI:
    app = _App(
        title="headpose",
        version=str(MESSAGE_VERSION),
        # Both pages load their scripts from the internet.
        docs_url=None,
        redoc_url=None,
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
        redirect_slashes=False,
        separate_input_output_schemas=False,
        responses={"default": {"model": Detail, "description": "A refusal, and why."}},
        exception_handlers={
            RequestValidationError: _refuse_invalid,
            WebSocketRequestValidationError: _refuse_invalid,
        },
        # Outermost first. A browser's preflight carries no token.
        middleware=[
            Middleware(Guard, rules.check_site),
            Middleware(
                CORSMiddleware,
                allow_origins=rules.origins,
                allow_methods=("GET", "POST", "PUT", "DELETE"),
                allow_headers=("Authorization",),
                allow_private_network=True,
            ),
            Middleware(Guard, rules.take_token, {*HEALTH_PATHS, *VIEWER_PATHS}),
            Middleware(BodyLimits, UPLOAD_PATH),
        ],
    )
    app.router.default = _refuse_unknown_path
    for router in routers:
        app.include_router(router)
    return app


async def _refuse_invalid(connection: HTTPConnection, error: Any) -> Response:
    return invalid(error.errors()).response()


async def _refuse_unknown_path(scope: Scope, receive: Receive, send: Send) -> None:
    raise RefusalError(404, "no such path; /openapi.json lists them")
