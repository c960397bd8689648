doc: The C API of lazy linking, which `mlpk/session.h` declares. Its packages are those of the [loader](c-api.md).
export: MLPK_API
declarations:
  - handle: mlpk_session
    doc: Packages, and the places to find more. Any number of threads may use it at once.

  - handle: mlpk_request
    doc: A provider's duty to answer for one package. It may outlive its session.

  - callback: mlpk_provider
    doc: Asked for a package that is neither in the session nor on its search path. It runs on the thread of a
      look-up, with no lock held. It ends the request exactly once, now or later and from any thread. The
      strings last until then. importer is PACKAGE.FUNCTION, or null for the package that was looked up.
    parameters:
      argument: Ptr[void]
      package: CString
      importer: CString
      request: Ptr[mlpk_request]

  - struct: mlpk_session_options
    doc: How to set up a session. All zeros means the defaults. It is copied, with its strings.
    fields:
      search_path:
        type: Ptr[Const[CString]]
        doc: Folders in which the package NAME is the file NAME.mlpk. They need not exist yet.
      search_path_count:
        type: size_t
        doc: The number of folders.
      provider:
        type: mlpk_provider
        doc: "Null: there is only the search path."
      provider_argument:
        type: Ptr[void]
        doc: What to pass to provider.
      open:
        type: Ptr[Const[mlpk_open_options]]
        doc: The key, or the trust in weights, for every package, wherever it comes from. May be null.
      reserved:
        type: Fixed[Ptr[void], 7]
        doc: Null.

  - struct: mlpk_session_counts
    doc: What a session has done so far.
    fields:
      held:
        type: uint64_t
        doc: The packages that it holds.
      awaited:
        type: uint64_t
        doc: The packages that look-ups are waiting for.
      opened:
        type: uint64_t
        doc: How often it has read a package, with success or not.
      linked:
        type: uint64_t
        doc: How often it has linked a package's code.
      reserved:
        type: Fixed[uint64_t, 4]
        doc: Zero.

  - function: mlpk_session_create
    doc: Makes a session, without reading any file. options may be null.
    parameters:
      options: Ptr[Const[mlpk_session_options]]
      session: Ptr[Ptr[mlpk_session]]
    returns: int

  - function: mlpk_session_destroy
    doc: Frees a session, which may be null, once no call on it is in progress. The packages that it gave, their
      runners and open requests stay usable.
    parameters:
      session: Ptr[mlpk_session]

  - function: mlpk_session_add
    doc: Checks a package's digests and defines all its functions, without linking it. Look-ups that wait for it
      go on. A second package of one name gives MLPK_ERROR_IMPORT.
    parameters:
      session: Ptr[mlpk_session]
      path: CString
    returns: int

  - function: mlpk_session_add_memory
    doc: The same for bytes in memory. The session takes them over, even if it fails, and calls their free when
      nothing uses them any more.
    parameters:
      session: Ptr[mlpk_session]
      bytes: Ptr[Const[mlpk_bytes]]
    returns: int

  - function: mlpk_session_lookup
    doc: Finds and links what a function needs, or all functions if it is null. For packages that are not there it
      waits up to wait_seconds in all, which may be 0 or infinite. Runners of the result have those functions'
      imports bound. The caller gives it up with mlpk_close.
    parameters:
      session: Ptr[mlpk_session]
      package: CString
      function: CString
      wait_seconds: double
      result: Ptr[Ptr[mlpk_package]]
    returns: int

  - function: mlpk_session_count
    doc: Fills counts.
    parameters:
      session: Ptr[Const[mlpk_session]]
      counts: Ptr[mlpk_session_counts]
    returns: int

  - function: mlpk_request_answer
    doc: Ends a request with a package's file. If that is damaged or another package, this call and the look-ups
      that wait for it fail. An answer that comes after they have given up serves later ones.
    parameters:
      request: Ptr[mlpk_request]
      path: CString
    returns: int

  - function: mlpk_request_answer_memory
    doc: The same for bytes in memory, which are taken over as by mlpk_session_add_memory.
    parameters:
      request: Ptr[mlpk_request]
      bytes: Ptr[Const[mlpk_bytes]]
    returns: int

  - function: mlpk_request_refuse
    doc: Ends a request without a package. The look-ups that wait for it fail at once, with the reason, which may be
      null, in their message.
    parameters:
      request: Ptr[mlpk_request]
      reason: CString
