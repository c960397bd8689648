/* Lazy linking: a session finds the packages that a function imports from, and links them when it is looked
   up. The result is a package of the loader's, to make runners from.

     mlpk_session_lookup(session, "app", "classify", 10.0, &package);
     mlpk_runner_create(package, NULL, &runner);

   A function that returns int gives an mlpk_status, and after a failure mlpk_last_error has the full message.
   Link with -lmlpk_session -lmlpk_loader, both of one release. */
#ifndef MLPK_SESSION_H
#define MLPK_SESSION_H

#include "mlpk/loader.h"

#ifdef __cplusplus
extern "C" {
#endif

/* mlpk-schema begin c session */
/* clang-format off */

/* Packages, and the places to find more. Any number of threads may use it at once. */
typedef struct mlpk_session mlpk_session;

/* A provider's duty to answer for one package. It may outlive its session. */
typedef struct mlpk_request mlpk_request;

/* Asked for a package that is neither in the session nor on its search path. It runs on the thread of a
   look-up, with no lock held. It ends the request exactly once, now or later and from any thread. The
   strings last until then. importer is PACKAGE.FUNCTION, or null for the package that was looked up. */
typedef void (*mlpk_provider)(
    void* argument,
    const char* package,
    const char* importer,
    mlpk_request* request);

/* How to set up a session. All zeros means the defaults. It is copied, with its strings. */
typedef struct mlpk_session_options {
  /* Folders in which the package NAME is the file NAME.mlpk. They need not exist yet. */
  const char* const* search_path;
  size_t search_path_count;       /* The number of folders. */
  mlpk_provider provider;         /* Null: there is only the search path. */
  void* provider_argument;        /* What to pass to provider. */
  /* The key, or the trust in weights, for every package, wherever it comes from. May be null. */
  const mlpk_open_options* open;
  void* reserved[7];              /* Null. */
} mlpk_session_options;

/* What a session has done so far. */
typedef struct mlpk_session_counts {
  uint64_t held;        /* The packages that it holds. */
  uint64_t awaited;     /* The packages that look-ups are waiting for. */
  uint64_t opened;      /* How often it has read a package, with success or not. */
  uint64_t linked;      /* How often it has linked a package's code. */
  uint64_t reserved[4]; /* Zero. */
} mlpk_session_counts;

/* Makes a session, without reading any file. options may be null. */
MLPK_API int mlpk_session_create(const mlpk_session_options* options, mlpk_session** session);

/* Frees a session, which may be null, once no call on it is in progress. The packages that it gave, their
   runners and open requests stay usable. */
MLPK_API void mlpk_session_destroy(mlpk_session* session);

/* Checks a package's digests and defines all its functions, without linking it. Look-ups that wait for it
   go on. A second package of one name gives MLPK_ERROR_IMPORT. */
MLPK_API int mlpk_session_add(mlpk_session* session, const char* path);

/* The same for bytes in memory. The session takes them over, even if it fails, and calls their free when
   nothing uses them any more. */
MLPK_API int mlpk_session_add_memory(mlpk_session* session, const mlpk_bytes* bytes);

/* Finds and links what a function needs, or all functions if it is null. For packages that are not there
   it waits up to wait_seconds in all, which may be 0 or infinite. Runners of the result have those
   functions' imports bound. The caller gives it up with mlpk_close. */
MLPK_API int mlpk_session_lookup(
    mlpk_session* session,
    const char* package,
    const char* function,
    double wait_seconds,
    mlpk_package** result);

/* Fills counts. */
MLPK_API int mlpk_session_count(const mlpk_session* session, mlpk_session_counts* counts);

/* Ends a request with a package's file. If that is damaged or another package, this call and the look-ups
   that wait for it fail. An answer that comes after they have given up serves later ones. */
MLPK_API int mlpk_request_answer(mlpk_request* request, const char* path);

/* The same for bytes in memory, which are taken over as by mlpk_session_add_memory. */
MLPK_API int mlpk_request_answer_memory(mlpk_request* request, const mlpk_bytes* bytes);

/* Ends a request without a package. The look-ups that wait for it fail at once, with the reason, which may
   be null, in their message. */
MLPK_API void mlpk_request_refuse(mlpk_request* request, const char* reason);

/* The size or offset that the other languages assume, with 32-bit and with 64-bit pointers. Machines whose
   pointers have another width, or that do not align int64_t to 8, are left unchecked. */
#ifndef MLPK_ASSERT_LAYOUT
struct mlpk_layout_probe {
  char narrow;
  int64_t wide;
};
#define MLPK_ASSERT_LAYOUT(name, actual, bits32, bits64)                             \
  typedef char name[sizeof(struct mlpk_layout_probe) != 16 || sizeof(void*) < 4 ||   \
                    sizeof(void*) > 8 || (actual) == (sizeof(void*) == 4 ? (bits32) : (bits64)) ? 1 : -1]
#define MLPK_ASSERT_SIZE(type, bits32, bits64) \
  MLPK_ASSERT_LAYOUT(mlpk_size_of_##type, sizeof(type), bits32, bits64)
#define MLPK_ASSERT_OFFSET(type, field, bits32, bits64) \
  MLPK_ASSERT_LAYOUT(mlpk_offset_of_##field##_in_##type, offsetof(type, field), bits32, bits64)
#endif

MLPK_ASSERT_SIZE(mlpk_session_options, 48, 96);
MLPK_ASSERT_OFFSET(mlpk_session_options, search_path, 0, 0);
MLPK_ASSERT_OFFSET(mlpk_session_options, search_path_count, 4, 8);
MLPK_ASSERT_OFFSET(mlpk_session_options, provider, 8, 16);
MLPK_ASSERT_OFFSET(mlpk_session_options, provider_argument, 12, 24);
MLPK_ASSERT_OFFSET(mlpk_session_options, open, 16, 32);
MLPK_ASSERT_OFFSET(mlpk_session_options, reserved, 20, 40);

MLPK_ASSERT_SIZE(mlpk_session_counts, 64, 64);
MLPK_ASSERT_OFFSET(mlpk_session_counts, held, 0, 0);
MLPK_ASSERT_OFFSET(mlpk_session_counts, awaited, 8, 8);
MLPK_ASSERT_OFFSET(mlpk_session_counts, opened, 16, 16);
MLPK_ASSERT_OFFSET(mlpk_session_counts, linked, 24, 24);
MLPK_ASSERT_OFFSET(mlpk_session_counts, reserved, 32, 32);

/* clang-format on */
/* mlpk-schema end */

#ifdef __cplusplus
}
#endif

#endif
