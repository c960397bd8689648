/* Preloaded into the command, this makes one of its calls on the files of a folder go wrong.

   FAULT_FOLDER   an absolute path; calls on other files are left alone
   FAULT_LOG      a file that gets the name of each call
   FAULT_CALL     the name of the calls that are counted
   FAULT_AT       the number of the call among those, from 1
   FAULT          "error": that call gives EIO. "full": from that call on, those that need room give ENOSPC.
                  Anything else is the number of a signal, which comes before that call.
   FAULT_NAMED    if set, the file system has no files without a name, as NFS has none */
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

static int is_watched(const char* path) {
  const char* folder = getenv("FAULT_FOLDER");
  return strncmp(path, folder, strlen(folder)) == 0;
}

static int is_watched_output(int file) {
  char link[32];
  char path[PATH_MAX] = "";
  snprintf(link, sizeof link, "/proc/self/fd/%d", file);
  return readlink(link, path, sizeof path - 1) > 0 && is_watched(path) &&
         (fcntl(file, F_GETFL) & O_ACCMODE) != O_RDONLY;
}

static void log_call(const char* call) {
  const char* path = getenv("FAULT_LOG");
  if (!path) return;
  const long log = syscall(SYS_openat, AT_FDCWD, path, O_WRONLY | O_CREAT | O_APPEND, 0600);
  syscall(SYS_write, log, call, strlen(call));
  syscall(SYS_write, log, "\n", 1);
  syscall(SYS_close, log);
}

/* Counts a call. If it is to fail, this sets errno. */
static int fails(const char* call, int needs_room) {
  static int count;
  const char* fault = getenv("FAULT");
  log_call(call);
  if (!fault) return 0;
  const int is_counted = strcmp(call, getenv("FAULT_CALL")) == 0;
  const int number = __atomic_add_fetch(&count, is_counted, __ATOMIC_RELAXED);
  const int at = atoi(getenv("FAULT_AT"));
  if (strcmp(fault, "full") == 0) {
    if (number < at || !needs_room) return 0;
    errno = ENOSPC;
    return 1;
  }
  if (!is_counted || number != at) return 0;
  if (strcmp(fault, "error") == 0) {
    errno = EIO;
    return 1;
  }
  kill(getpid(), atoi(fault));
  usleep(100000); /* so that the thread which takes the signal usually acts at this very point */
  return 0;
}

int open(const char* path, int flags, ...) {
  const int is_nameless = (flags & O_TMPFILE) == O_TMPFILE;
  mode_t mode = 0;
  if (is_nameless || (flags & O_CREAT)) {
    va_list rest;
    va_start(rest, flags);
    mode = va_arg(rest, mode_t);
    va_end(rest);
    if (is_watched(path) && is_nameless && getenv("FAULT_NAMED")) {
      errno = EOPNOTSUPP;
      return -1;
    }
    if (is_watched(path) && fails("open", 1)) return -1;
  }
  return (int)syscall(SYS_openat, AT_FDCWD, path, flags, mode);
}

/* A write that fails has written a part. */
ssize_t write(int file, const void* data, size_t size) {
  if (!is_watched_output(file) || !fails("write", 1)) return syscall(SYS_write, file, data, size);
  const int cause = errno;
  syscall(SYS_write, file, data, size / 2);
  errno = cause;
  return -1;
}

int fsync(int file) {
  return is_watched_output(file) && fails("fsync", 1) ? -1 : (int)syscall(SYS_fsync, file);
}

int close(int file) {
  const int is_failure = is_watched_output(file) && fails("close", 1);
  const int cause = errno;
  const int status = (int)syscall(SYS_close, file);
  if (is_failure) errno = cause;
  return is_failure ? -1 : status;
}

int mkdir(const char* path, mode_t mode) {
  const int is_new = is_watched(path) && access(path, F_OK) != 0;
  return is_new && fails("mkdir", 1) ? -1 : (int)syscall(SYS_mkdirat, AT_FDCWD, path, mode);
}

int linkat(int from_folder, const char* from, int to_folder, const char* to, int flags) {
  if (is_watched(to) && fails("link", 1)) return -1;
  return (int)syscall(SYS_linkat, from_folder, from, to_folder, to, flags);
}

int link(const char* from, const char* to) { return linkat(AT_FDCWD, from, AT_FDCWD, to, 0); }

int rename(const char* from, const char* to) {
  if (is_watched(to) && fails("rename", 0)) return -1;
  return (int)syscall(SYS_renameat2, AT_FDCWD, from, AT_FDCWD, to, 0);
}
