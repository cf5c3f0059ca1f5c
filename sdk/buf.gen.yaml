version: v2
plugins:
  - local: protoc-gen-go
    out: .
    opt: module=github.com/proven/proven/sdk
  - local: protoc-gen-go-grpc
    out: .
    opt: [module=github.com/proven/proven/sdk, require_unimplemented_servers=false]
