# What `mlpk-schema` reads and writes. docs/schema.md describes the language.
modules: [dtype, spec, package_spec, manifest, abi, loader, session, remote, ir, plan, oci, image, inference, report, diff]
released: released.json
root: ../..

files:
  - {path: formats/tensor/generated/dtype.h, backend: cpp-header, select: [dtype]}
  - {path: formats/package/generated/spec.h, backend: cpp-header, select: [spec]}
  - {path: formats/package/generated/spec.cpp, backend: cpp-source, select: [spec]}
  - {path: packager/compose/generated/package_spec.h, backend: cpp-header, select: [package_spec]}
  - {path: packager/compose/generated/package_spec.cpp, backend: cpp-source, select: [package_spec]}
  - {path: docs/reference/mlpack-yaml.md, backend: markdown, select: [package_spec, TaskSpec, TaskKind, Pooling]}
  - {path: formats/package/generated/manifest.h, backend: cpp-header, select: [manifest]}
  - {path: formats/package/generated/manifest.cpp, backend: cpp-source, select: [manifest]}
  - {path: formats/package/generated/manifest.schema.json, backend: json-schema, select: [Manifest]}
  - {path: formats/package/generated/plan.h, backend: cpp-header, select: [plan]}
  - {path: formats/package/generated/plan.cpp, backend: cpp-source, select: [plan]}
  - {path: formats/oci/generated/oci.h, backend: cpp-header, select: [oci]}
  - {path: formats/oci/generated/oci.cpp, backend: cpp-source, select: [oci]}
  - {path: formats/oci/generated/image.h, backend: cpp-header, select: [image]}
  - {path: formats/oci/generated/image.cpp, backend: cpp-source, select: [image]}
  - {path: runtime/serve/generated/inference.h, backend: cpp-header, select: [inference]}
  - {path: runtime/serve/generated/inference.cpp, backend: cpp-source, select: [inference]}
  - {path: docs/reference/inference.md, backend: markdown, select: [inference]}
  - {path: cli/report/generated/report.h, backend: cpp-header, select: [report]}
  - {path: cli/report/generated/report.cpp, backend: cpp-source, select: [report]}
  - {path: formats/package/diff/generated/diff.h, backend: cpp-header, select: [diff]}
  - {path: formats/package/diff/generated/diff.cpp, backend: cpp-source, select: [diff]}
  - {path: formats/schema/tool/generated/ir.h, backend: cpp-header, select: [ir]}
  - {path: formats/schema/tool/generated/ir.cpp, backend: cpp-source, select: [ir]}
  - {path: runtime/python/mlpack_aot/_abi.py, backend: python-ctypes, select: [abi, loader]}
  - {path: runtime/python/mlpack_aot/manifest.py, backend: python-dataclasses, select: [dtype, spec, manifest]}
  - {path: runtime/rust/abi.rs, backend: rust, select: [abi]}
  - {path: runtime/rust/loader.rs, backend: rust, select: [abi, loader]}
  - {path: docs/reference/manifest.md, backend: markdown, select: [dtype, spec, manifest]}
  - {path: docs/reference/plan.md, backend: markdown, select: [plan]}
  - {path: docs/reference/diff.md, backend: markdown, select: [diff]}
  - {path: docs/reference/c-api.md, backend: markdown, select: [abi, loader]}
  - {path: docs/reference/session.md, backend: markdown, select: [session]}
  - {path: docs/reference/remote.md, backend: markdown, select: [remote]}

regions:
  - runtime/core/include/mlpk/abi.h
  - runtime/core/extras/mlpk_agent.h
  - runtime/loader/include/mlpk/loader.h
  - runtime/jit/include/mlpk/session.h
