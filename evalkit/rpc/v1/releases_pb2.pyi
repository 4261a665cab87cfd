from evalkit.rpc.v1 import options_pb2 as _options_pb2
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Optional as _Optional

DESCRIPTOR: _descriptor.FileDescriptor

class Release(_message.Message):
    __slots__ = ("version", "wheel_path", "scoring_build")
    VERSION_FIELD_NUMBER: _ClassVar[int]
    WHEEL_PATH_FIELD_NUMBER: _ClassVar[int]
    SCORING_BUILD_FIELD_NUMBER: _ClassVar[int]
    version: str
    wheel_path: str
    scoring_build: str
    def __init__(self, version: _Optional[str] = ..., wheel_path: _Optional[str] = ..., scoring_build: _Optional[str] = ...) -> None: ...

class DownloadWheelRequest(_message.Message):
    __slots__ = ("build", "file_name")
    BUILD_FIELD_NUMBER: _ClassVar[int]
    FILE_NAME_FIELD_NUMBER: _ClassVar[int]
    build: str
    file_name: str
    def __init__(self, build: _Optional[str] = ..., file_name: _Optional[str] = ...) -> None: ...
