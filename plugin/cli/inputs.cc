#include "plugin/cli/inputs.h"

#include <algorithm>

#include "convert/session/find_captures.h"
#include "plugin/cli/console.h"
#include "xspace/base/shown_path.h"

namespace xplainer::cli {

void Inputs::Declare(Arguments& arguments) {
  arguments.Required("PATH", paths, "Capture files, session folders or log directories");
  DeclareOptions(arguments);
}

void Inputs::DeclareOptions(Arguments& arguments) {
  arguments.Repeated("--host", hosts, "Only this host; may be repeated");
  arguments.Optional("--device", options.device, "Only this device of a MindSpore job");
  arguments.Optional(
      "--task-names", options.task_names_path,
      "A JSON map from task key to op name, for a MindSpore job without framework files");
  arguments.Flag("--strict", options.strict,
                 "Fail if a capture is cut off or a host is unreadable");
}

session::Session Inputs::Open(size_t cache_bytes) const {
  session::FoundCaptures found = session::FindCaptures(paths, options);
  for (std::string& note : found.notes) note = WithoutFoldersAbove(note, paths);
  SayOnce(found.notes);
  const session::Session session(std::move(found.files),
                                 std::make_shared<session::CaptureCache>(cache_bytes));
  const bool all_hosts = hosts.empty() || std::ranges::count(hosts, "ALL_HOSTS") > 0;
  return all_hosts ? session : session.WithHosts(hosts);
}

}  // namespace xplainer::cli
