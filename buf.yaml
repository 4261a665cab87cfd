version: v2
modules:
  - path: proto
lint:
  use:
    - STANDARD
  # Calls return the resource itself, because the same message is the HTTP reply.
  except:
    - RPC_REQUEST_RESPONSE_UNIQUE
    - RPC_REQUEST_STANDARD_NAME
    - RPC_RESPONSE_STANDARD_NAME
breaking:
  use:
    - WIRE_JSON
