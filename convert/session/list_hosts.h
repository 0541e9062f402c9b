#pragma once

#include <span>
#include <string>
#include <vector>

#include "convert/session/capture_cache.h"
#include "xspace/import/import.h"

namespace xplainer::session {

struct HostList {
  std::vector<imports::CaptureFile> files;
  std::vector<std::string> notes;  // On the files that are left out.
};

// `files`, with each trace of several hosts replaced by those hosts, and without the own traces of
// the ranks that it holds.
//
// Only importing a trace shows whether it was merged, and a trace of one host must not be imported
// twice. So this imports the first, which stays in the cache, and others only as the cache has room
// for them, or if some trace turns out to be merged. The rest are taken for one host each.
HostList ListHosts(std::span<const imports::CaptureFile> files, CaptureCache& cache);

}  // namespace xplainer::session
