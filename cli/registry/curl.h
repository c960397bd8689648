// libcurl, opened on first use. It brings some thirty shared libraries, which every command would otherwise
// load at its start.
#pragma once

#include <curl/curl.h>

namespace mlpk::oci {

// Fails if the library is not installed, or lacks the function.
void* curl_symbol(const char* name);

#define MLPK_CURL(name) \
  decltype(&curl_##name) name = reinterpret_cast<decltype(name)>(curl_symbol("curl_" #name))
struct Curl {
  MLPK_CURL(global_init);
  MLPK_CURL(easy_cleanup);
  MLPK_CURL(easy_getinfo);
  MLPK_CURL(easy_init);
  MLPK_CURL(easy_perform);
  MLPK_CURL(easy_reset);
  MLPK_CURL(easy_setopt);
  MLPK_CURL(easy_strerror);
  MLPK_CURL(free);
  MLPK_CURL(slist_append);
  MLPK_CURL(slist_free_all);
  MLPK_CURL(url);
  MLPK_CURL(url_cleanup);
  MLPK_CURL(url_get);
  MLPK_CURL(url_set);
};
#undef MLPK_CURL

const Curl& curl();

}  // namespace mlpk::oci
