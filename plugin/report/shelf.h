#pragma once

#include <cstddef>
#include <map>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "convert/session/session.h"
#include "plugin/report/entry.h"

namespace xplainer::report {

// Runs tools and keeps their answers, for as long as they fit.
class Shelf {
 public:
  // No answer may take over `most_entry_bytes`, so that none crowds out the others.
  Shelf(session::Session session, tools::Params default_params, size_t most_bytes,
        size_t most_entry_bytes);

  // The parameter `host` chooses one. A long table is shortened, and a failure is kept in place of
  // the answer. Returns whether the answer is kept.
  bool Add(std::string_view name, tools::Params::Map params = {});
  bool Add(std::string_view name, tools::Params::Map params, const tools::Answer& answer);

  size_t used_bytes() const { return used_bytes_; }
  std::vector<Entry> TakeEntries() { return std::move(entries_); }
  // What was left out.
  const std::set<std::string>& notes() const { return notes_; }

 private:
  const session::Session& SessionOf(const tools::Params::Map& params);
  bool AddIfItFits(std::string_view name, tools::Params::Map params, const tools::Answer& answer);
  void Keep(Entry entry);

  const session::Session session_;
  const tools::Params default_params_;
  const size_t most_bytes_;
  const size_t most_entry_bytes_;
  std::map<std::string, session::Session> hosts_;  // Each keeps its summaries.
  size_t used_bytes_ = 0;
  std::vector<Entry> entries_;
  std::set<std::string> notes_;
};

}  // namespace xplainer::report
