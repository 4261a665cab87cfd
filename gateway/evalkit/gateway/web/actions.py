"""Forms. Each is one call, and its fields are named as in the call's request."""

from google.protobuf.descriptor import Descriptor
from starlette.responses import JSONResponse, Response

from evalkit.domain.errors import NotFound
from evalkit.domain.jsontext import Json
from evalkit.gateway import messages
from evalkit.gateway.web.visit import Visit, method_named

# fmt: off
CALLS = frozenset({
    "RequestReview", "Approve", "RequestChanges", "AddComment", "ResolveComment", "CreateDataset",
    "StartServerRun", "ResumeServerRun", "CancelExperiment", "SetLabel", "DeleteLabel",
    "CreateUser", "SetPassword", "DisableUser", "EnableUser",
    "CreateWorkspace", "AddMember", "RemoveMember", "SetPromotionTarget",
    "CreateAgent", "EditAgent", "ArchiveAgent", "RestoreAgent", "PushMapping",
    "CreateToken", "RevokeToken",
    "AddProvider", "RemoveProvider", "SetDefaultJudge", "ClearDefaultJudge",
})
# fmt: on


async def act(visit: Visit, call: str) -> Response:
    if call not in CALLS:
        raise NotFound(f'there is no action "{call}"')
    method, request = method_named(call), Json()
    for name, texts in (await visit.form()).items():
        _put(request, method.input_type, name, texts)
    reply = await visit.call(call, **request)
    if method.containing_service.name == "ServerRunService":
        visit.request.state.driver.due.set()
    return JSONResponse(reply)


def _put(request: Json, schema: Descriptor, name: str, texts: list[str]) -> None:
    """A dot leads into a nested message. The call refuses whatever does not fit."""
    outer, _, inner = name.partition(".")
    field = schema.fields_by_name.get(outer)
    if inner and field and field.message_type and type(request.setdefault(outer, {})) is dict:
        _put(request[outer], field.message_type, inner, texts)
    else:
        typed = [text.replace("\r\n", "\n") for text in texts]
        request[name] = messages.from_text(schema.fields_by_name.get(name), typed)
