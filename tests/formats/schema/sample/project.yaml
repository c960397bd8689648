# A schema that uses every part of the language.
modules: [documents, memory]
files:
  - {path: sample/documents.h, backend: cpp-header, select: [documents]}
  - {path: sample/documents.cpp, backend: cpp-source, select: [documents]}
  - {path: sample/documents.py, backend: python-dataclasses, select: [documents]}
  - {path: sample/drawing.schema.json, backend: json-schema, select: [Drawing]}
  - {path: sample/memory.h, backend: c, select: [memory]}
  - {path: sample/memory.py, backend: python-ctypes, select: [memory]}
  - {path: sample/memory.rs, backend: rust, select: [memory]}
  - {path: sample/reference.md, backend: markdown, select: [documents, memory]}
