"""Every endpoint, listed once for both the router and the OpenAPI document."""

from collections.abc import Mapping
from dataclasses import dataclass
from inspect import getdoc
from typing import Any

from aiohttp import web
from pydantic import BaseModel
from pydantic.json_schema import GenerateJsonSchema, models_json_schema

from headpose.result import MESSAGE_VERSION
from headpose_server.control import Control
from headpose_server.hub import Hub
from headpose_server.replies import Handler, RefusalError, json_reply
from headpose_server.schemas import (
    CameraQuery,
    Detail,
    Message,
    PoseQuery,
    Smoothing,
    Status,
    StreamQuery,
)
from headpose_server.uploads import Uploads

PUBLIC_PATHS = ("/healthz", "/readyz")

# A model for JSON, or else a media type.
Content = type[BaseModel] | str

_REFERENCE = "#/components/schemas/{model}"


@dataclass(frozen=True)
class Endpoint:
    method: str
    path: str
    handler: Handler
    reply: Content
    query: type[BaseModel] | None = None
    body: Content | None = None


def list_endpoints(control: Control, hub: Hub, uploads: Uploads) -> list[Endpoint]:
    async def schema(request: web.BaseRequest) -> web.Response:
        """The JSON Schema of the message."""
        return json_reply(
            {"$schema": GenerateJsonSchema.schema_dialect, **Message.model_json_schema()}
        )

    async def openapi(request: web.BaseRequest) -> web.Response:
        """This document."""
        return json_reply(_openapi_document(endpoints))

    endpoints = [
        Endpoint("GET", "/ws/pose", hub.stream, Message, query=PoseQuery),
        Endpoint("GET", "/pose", control.pose, Message),
        Endpoint("POST", "/recentre", control.recentre, Detail),
        Endpoint("DELETE", "/recentre", control.clear_recentre, Detail),
        Endpoint("PUT", "/smoothing", control.set_smoothing, Smoothing, body=Smoothing),
        Endpoint("POST", "/estimate", uploads.estimate, Message, CameraQuery, body="image/png"),
        Endpoint("GET", "/ws/track", uploads.track, Message, query=StreamQuery),
        Endpoint("GET", "/status", control.status, Status),
        Endpoint("GET", "/healthz", control.health, Detail),
        Endpoint("GET", "/readyz", control.readiness, Detail),
        Endpoint("GET", "/metrics", control.metrics, "text/plain"),
        Endpoint("GET", "/schema.json", schema, "application/json"),
        Endpoint("GET", "/openapi.json", openapi, "application/json"),
    ]
    return endpoints


def router(handlers: Mapping[tuple[str, str], Handler]) -> Handler:
    """One handler from many, each keyed by its method and path."""

    async def route(request: web.BaseRequest) -> web.StreamResponse:
        method = "GET" if request.method == "HEAD" else request.method
        if handler := handlers.get((method, request.path)):
            return await handler(request)
        if allowed := ", ".join(verb for verb, path in handlers if path == request.path):
            raise RefusalError(405, f"this path takes {allowed}", {"Allow": allowed})
        raise RefusalError(404, "no such path; /openapi.json lists them")

    return route


def _openapi_document(endpoints: list[Endpoint]) -> dict[str, Any]:
    contents = dict.fromkeys(part for each in endpoints for part in (each.reply, each.body))
    _, schemas = models_json_schema(
        [(model, "validation") for model in contents if isinstance(model, type)],
        ref_template=_REFERENCE,
    )
    paths: dict[str, dict[str, Any]] = {}
    for endpoint in endpoints:
        paths.setdefault(endpoint.path, {})[endpoint.method.lower()] = _operation(endpoint)
    return {
        "openapi": "3.1.0",
        "info": {"title": "headpose", "version": str(MESSAGE_VERSION)},
        "paths": paths,
        "security": [{}, {"bearer": []}, {"query": []}],
        "components": {
            "schemas": schemas["$defs"],
            "securitySchemes": {
                "bearer": {"type": "http", "scheme": "bearer"},
                "query": {"type": "apiKey", "in": "query", "name": "token"},
            },
        },
    }


def _operation(endpoint: Endpoint) -> dict[str, Any]:
    is_socket = endpoint.path.startswith("/ws/")
    status, meaning = ("101", "Each text message.") if is_socket else ("200", "Success.")
    operation: dict[str, Any] = {
        "summary": getdoc(endpoint.handler),
        "responses": {
            status: {"description": meaning, "content": _content(endpoint.reply)},
            "default": {"description": "A refusal, and why.", "content": _content(Detail)},
        },
    }
    if endpoint.query is not None:
        query = endpoint.query.model_json_schema()
        required = query.get("required", ())
        operation["parameters"] = [
            {"name": name, "in": "query", "required": name in required, "schema": schema}
            for name, schema in query["properties"].items()
        ]
    if endpoint.body is not None:
        operation["requestBody"] = {"required": True, "content": _content(endpoint.body)}
    if endpoint.path in PUBLIC_PATHS:
        operation["security"] = []
    return operation


def _content(content: Content) -> dict[str, Any]:
    if isinstance(content, str):
        return {content: {}}
    return {"application/json": {"schema": {"$ref": _REFERENCE.format(model=content.__name__)}}}
