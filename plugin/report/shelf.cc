#include "plugin/report/shelf.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "xspace/base/error.h"
#include "xspace/base/shown_path.h"

namespace xplainer::report {
namespace {

constexpr std::string_view kShortenedRows = "2000";

std::string_view Subject(std::string_view tool) { return absl::StripPrefix(tool, "page:"); }

}  // namespace

Shelf::Shelf(session::Session session, tools::Params default_params, size_t most_bytes,
             size_t most_entry_bytes)
    : session_(std::move(session)),
      default_params_(std::move(default_params)),
      most_bytes_(most_bytes),
      most_entry_bytes_(most_entry_bytes) {}

bool Shelf::Add(std::string_view name, tools::Params::Map params) {
  const tools::Tool& tool = tools::FindTool(name);
  try {
    const session::Session& session = SessionOf(params);
    tools::Params::Map given = tool.WithDefaults(tools::Params(params), default_params_).values();
    given.insert(tool.served.default_params.begin(), tool.served.default_params.end());
    const tools::Answer whole = tools::RunTool(tool, {session, tools::Params(given)});
    if (!tool.Reads("limit")) return Add(name, std::move(params), whole);
    if (AddIfItFits(name, params, whole)) return true;
    given["limit"] = kShortenedRows;
    notes_.insert(
        absl::StrCat("the report keeps at most ", kShortenedRows, " rows of ", Subject(name)));
    return Add(name, std::move(params), tools::RunTool(tool, {session, tools::Params(given)}));
  } catch (const Error& error) {
    const std::string cause = WithShownPaths(error.what());
    notes_.insert(absl::StrCat("the report lacks ", Subject(name), ": ", cause));
    Keep({.tool = std::string(name), .params = std::move(params), .error = cause});
    return false;
  }
}

bool Shelf::Add(std::string_view name, tools::Params::Map params, const tools::Answer& answer) {
  if (AddIfItFits(name, std::move(params), answer)) return true;
  notes_.insert(absl::StrCat("some of ", Subject(name), " did not fit the report"));
  return false;
}

const session::Session& Shelf::SessionOf(const tools::Params::Map& params) {
  const auto host = params.find("host");
  if (host == params.end()) return session_;
  return hosts_.try_emplace(host->second, session_.WithHosts({&host->second, 1})).first->second;
}

bool Shelf::AddIfItFits(std::string_view name, tools::Params::Map params,
                        const tools::Answer& answer) {
  const size_t left_bytes = most_bytes_ - std::min(used_bytes_, most_bytes_);
  std::optional<Entry> entry =
      Packed(name, std::move(params), answer, std::min(most_entry_bytes_, left_bytes));
  if (!entry) return false;
  Keep(*std::move(entry));
  return true;
}

void Shelf::Keep(Entry entry) {
  used_bytes_ += entry.Bytes();
  entries_.push_back(std::move(entry));
}

}  // namespace xplainer::report
