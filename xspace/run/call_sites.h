#pragma once

#include <string>
#include <vector>

#include "protos/delays.pb.h"
#include "xspace/run/host_calls.h"

namespace xplainer::run {

// Names places in the program, on a host that has a plane.
class CallSites {
 public:
  explicit CallSites(const Capture& capture);

  // A step's mark is not the program's code, though the program named it.
  bool IsMark(Row row) const;
  bool has_marks() const { return !marks_.empty(); }
  bool IsOwn(Row row) const { return is_own_[host_.events.type[row]] && !IsMark(row); }
  // The nearest event of the program's own around `row`, or kNoRow.
  Row CallerOf(Row row) const;

  // "caller > call", with the innermost source line. Either row may be kNoRow.
  void Name(Row caller, Row call, Delay& delay) const;
  // Extends the name by the function in which `call` spends most of its time.
  void NameHotPath(Row call, Delay& delay) const;
  // Whether `call` spends most of its time in fetching from an iterator or a queue.
  bool FetchesItem(Row call) const;

 private:
  // The callees, outermost first, that each take most of their caller's time.
  std::vector<Row> HotPath(Row call) const;
  void Append(Row row, Delay& delay) const;

  const Plane& host_;
  const link::Nesting& nesting_;
  std::vector<bool> is_own_;  // By type.
  std::vector<Row> marks_;    // Ascending.
};

}  // namespace xplainer::run
