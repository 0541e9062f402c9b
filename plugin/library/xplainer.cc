#include "plugin/library/xplainer.h"

#include <memory>
#include <utility>

#include "convert/session/find_captures.h"
#include "convert/tools/registry/registry.h"

namespace xplainer {

Converted Convert(std::string_view tool, const std::vector<std::string>& paths,
                  const tools::OutputChoice& choice, const tools::Params& params) {
  if (paths.empty()) throw UsageError("no capture was given");
  session::FoundCaptures found = session::FindCaptures(paths);
  const session::Session session(std::move(found.files),
                                 std::make_shared<session::CaptureCache>(0));
  const tools::Answer answer = tools::RunTool(tools::FindTool(tool), {session, params});
  StringSink sink;
  tools::WriteAnswer(answer, choice, sink);
  found.notes.insert(found.notes.end(), answer.notes.begin(), answer.notes.end());
  return {std::move(sink.text()), std::move(found.notes)};
}

}  // namespace xplainer
