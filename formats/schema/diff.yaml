doc: What `mlpack diff --json` prints.
namespace: mlpk::diff
declarations:
  - enum: Severity
    doc: What a change means for callers of the old package.
    values:
      Breaking: {number: 0, doc: "Some no longer build, fail, or get wrong results."}
      Warning: {number: 1, doc: Those that rely on a detail need attention.}
      Compatible: {number: 2, doc: None is affected.}

  - enum: Caller
    doc: A way of calling a package.
    values:
      Typed: {number: 0, doc: "C, C++ or Rust, by symbol."}
      Packed: {number: 1, doc: "By name: the loader, Python, the server or a remote call."}
      Importing: {number: 2, doc: Another package that imports the function.}

  - object: Change
    doc: One way in which two packages differ.
    fields:
      severity: {type: Severity, doc: What it means for callers.}
      function: {type: "Optional[String]", doc: "The function, if it is about one."}
      message: {type: String, doc: "The change, for people."}
      breaks: {type: "Array[Caller]", default: [], doc: The callers that it breaks.}

  - object: SignatureChange
    doc: A function that was added or removed, or whose signature or ranges changed.
    fields:
      name: {type: String, doc: The function's name.}
      before: {type: "Optional[String]", doc: Its signature in the old package.}
      after: {type: "Optional[String]", doc: Its signature in the new package.}

  - object: SizeChange
    doc: A size in bytes that both packages have. It is listed even if it is the same.
    fields:
      what: {type: String, doc: "`package`, `code`, `weights`, `workspace`, `scratch`, `state` or `stack`."}
      target: {type: "Optional[String]", doc: "The target, for all but `package`."}
      function: {type: "Optional[String]", doc: "The function, for the last four."}
      before: {type: Int, doc: In the old package.}
      after: {type: Int, doc: In the new package.}

  - object: ComparedPackage
    doc: One of the two packages.
    fields:
      name: {type: String, doc: Its name.}
      version: {type: "Optional[String]", doc: Its version.}
      manifest_sha256: {type: String, doc: "The digest of its manifest, which covers all its files."}

  - object: PackageDiff
    doc: How a new package differs from an old one.
    fields:
      before: {type: ComparedPackage, doc: The old package.}
      after: {type: ComparedPackage, doc: The new package.}
      breaking: {type: Bool, doc: Whether any change is breaking.}
      changes: {type: "Array[Change]", doc: The most severe first. There are none if the packages are the same.}
      functions: {type: "Array[SignatureChange]", doc: The signatures that differ.}
      sizes: {type: "Array[SizeChange]", doc: The sizes.}
