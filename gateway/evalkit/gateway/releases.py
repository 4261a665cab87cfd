"""Where clients get the server's build."""

from starlette.requests import Request

from evalkit.gateway.requests import services_of
from evalkit.rpc.v1 import releases_pb2
from evalkit.rpc.v1.options_pb2 import Empty

_GET = releases_pb2.DESCRIPTOR.services_by_name["ReleaseService"].methods_by_name["GetRelease"]


async def release(request: Request) -> dict[str, str]:
    reply = await services_of(request).call(_GET, Empty())
    wheel_url = str(request.base_url).rstrip("/") + reply.wheel_path
    return {"version": reply.version, "scoring_build": reply.scoring_build, "wheel_url": wheel_url}
