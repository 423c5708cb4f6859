"""The OpenAPI document of a served model, made from its schema."""

from baserate import __version__
from baserate.serving.deployment import Deployment
from baserate.tables.kinds import BOOLEAN, DATE, NUMBER

Json = dict[str, object]

_TYPES: dict[str, Json] = {
    NUMBER: {"type": ["number", "null"]},
    BOOLEAN: {"type": ["boolean", "null"]},
    DATE: {"type": ["string", "null"], "description": "ISO 8601, such as 2026-05-01T12:00:00"},
}
_TEXT: Json = {"type": ["string", "integer", "null"]}
_REFUSALS = {
    "400": "The body is not JSON.",
    "401": "The token is missing or wrong.",
    "413": "The body or the list is beyond the limit.",
    "422": "A row cannot be used. Nothing was stored.",
    "503": "The state is busy or out of reach.",
}


def document(deployment: Deployment, most_rows: int, has_token: bool) -> Json:
    schema, scorer = deployment.schema, deployment.scorer
    kinds = {name: schema.kinds.get(name, {}).get("type", "") for name in deployment.fields}
    decision: Json = {
        "probability": {"type": "number"},
        "flag": {"type": "boolean"},
        "expected_saving": _TYPES[NUMBER],
        "reasons": {"type": "array", "items": {"type": "string"}},
    }
    label: Json = {"id": _TEXT, "label": {"type": ["boolean", "integer", "string"]}}
    schemas = {
        "Row": _object(
            {name: _TYPES.get(kind, _TEXT) for name, kind in kinds.items()}, scorer.fields
        ),
        "Decision": _object(decision, list(decision)),
        "Label": _object(label | {"known_at": _TYPES[DATE]}, ["id", "label"]),
        "Receipt": _object({"found": _TYPES[BOOLEAN]}, ["found"]),
        "Error": _object({"error": {"type": "string"}, "field": _TEXT}, ["error"]),
    }

    def post(summary: str, given: str, answer: str) -> Json:
        error = {"application/json": {"schema": _reference("Error")}}
        responses = {
            code: {"description": why, "content": error} for code, why in _REFUSALS.items()
        }
        success = {
            "description": "One answer, or one for each.",
            "content": _some(answer, most_rows),
        }
        body = {"required": True, "content": _some(given, most_rows)}
        return {
            "post": {
                "summary": summary,
                "requestBody": body,
                "responses": {"200": success, **responses},
            }
        }

    def get(summary: str) -> Json:
        return {"summary": summary, "responses": {"200": {"description": summary}}}

    return {
        "openapi": "3.1.0",
        "info": {
            "title": f"Model of {schema.target}",
            "version": f"{__version__}+{deployment.digest}",
        },
        "paths": {
            "/score": post("Decide a row or a list of rows", "Row", "Decision"),
            "/labels": post("Take the outcomes of earlier rows", "Label", "Receipt"),
            "/health": {"get": get("Whether the server is answering") | {"security": []}},
            "/metrics": {"get": get("Prometheus metrics")},
        },
        "components": {
            "schemas": schemas,
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
        },
        "security": [{"token": []}] if has_token else [],
    }


def _object(properties: Json | dict[str, Json], required: list[str]) -> Json:
    return {"type": "object", "properties": properties, "required": required}


def _reference(name: str) -> Json:
    return {"$ref": f"#/components/schemas/{name}"}


def _some(name: str, most: int) -> Json:
    many = {"type": "array", "items": _reference(name), "maxItems": most}
    return {"application/json": {"schema": {"oneOf": [_reference(name), many]}}}
