#include "plugin/library/xplainer.h"

#include <memory>
#include <utility>

#include "convert/session/find_captures.h"
#include "convert/tools/registry/registry.h"

namespace xplainer {

Converted Convert(std::string_view tool, const std::vector<std::string>& paths,
                  const OutputChoice& choice, const Params& params) {
  if (paths.empty()) throw UsageError("no capture was given");
  FoundCaptures found = FindCaptures(paths);
  const Session session(std::move(found.files), std::make_shared<CaptureCache>(0));
  const Answer answer = RunTool(FindTool(tool), {session, params});
  StringSink sink;
  WriteAnswer(answer, choice, sink);
  found.notes.insert(found.notes.end(), answer.notes.begin(), answer.notes.end());
  return {std::move(sink.text()), std::move(found.notes)};
}

}  // namespace xplainer
