#include "xspace/import/chrome/json_repair.h"

#include <exception>
#include <optional>
#include <utility>

#include "absl/strings/str_cat.h"
#include "xspace/base/text.h"
#include "xspace/import/chrome/json_strings.h"
#include "xspace/import/chrome/json_tokens.h"

namespace xplainer::chrome {
namespace {

using Status = MendedValue::Status;

class Mender {
 public:
  Mender(std::string_view text, JsonPlace place)
      : text_(text),
        place_(place),
        string_ends_(text),
        open_(place == JsonPlace::kEvent ? "[" : "{") {}

  MendedValue Run() && {
    try {
      place_ == JsonPlace::kKeyBesideEvents ? void(ReadKey()) : ReadValue();
      CopyUpTo(at_);
      std::string valid;
      if (ValidUtf8(result_.json, valid).data() == valid.data()) result_.json = std::move(valid);
    } catch (const Stopped& stopped) {
      result_.status = stopped.status;
    }
    result_.end = at_;
    result_.reached_end_of_text =
        result_.status == Status::kCutOff || string_ends_.reached_end_of_text();
    return std::move(result_);
  }

 private:
  struct Stopped : std::exception {
    explicit Stopped(Status status) : status(status) {}
    Status status;
  };

  [[noreturn]] void Fail(std::string_view cause) {
    result_.error = cause;
    throw Stopped(Status::kMalformed);
  }

  // Passes white space.
  char Peek() {
    at_ += LeadingSpace(text_.substr(at_));
    if (at_ == text_.size()) throw Stopped(Status::kCutOff);
    return text_[at_];
  }

  bool Accept(char token) {
    if (Peek() != token) return false;
    ++at_;
    return true;
  }

  // Nothing is copied before it must be, since the value may turn out to be too large.
  void CopyUpTo(size_t end) { result_.json += text_.substr(copied_, end - copied_); }

  void Replace(size_t begin, size_t end, std::string_view replacement) {
    CopyUpTo(begin);
    result_.json += replacement;
    copied_ = end;
    ++result_.repairs;
  }

  void ReadValue(bool is_event_name = false) {
    const char next = Peek();
    if (next == '"') {
      ReadString(string_ends_.OfValue(at_ + 1, open_, is_event_name));
    } else if (next == '{' || next == '[') {
      if (open_.size() > kDeepestJsonNesting) {
        Fail(absl::StrCat("Nested deeper than ", kDeepestJsonNesting, " levels"));
      }
      open_ += text_[at_++];
      next == '{' ? ReadMembers() : ReadElements();
      open_.pop_back();
    } else if (open_.back() == '{' && (next == ',' || next == '}')) {
      Replace(at_, at_, "null");
    } else {
      ReadWord();
    }
  }

  // Returns the text as it was written.
  std::string_view ReadString(size_t closing_quote) {
    if (closing_quote == std::string_view::npos) throw Stopped(Status::kCutOff);
    const size_t begin = std::exchange(at_, closing_quote + 1) + 1;
    const std::string_view written = text_.substr(begin, closing_quote - begin);
    // No recorder writes them. They stand for a part of the file that was lost.
    if (const size_t zero = written.find('\0'); zero != std::string_view::npos) {
      at_ = begin + zero;
      Fail("A string has a zero byte");
    }
    if (const std::optional<std::string> mended = MendedString(written)) {
      Replace(begin, closing_quote, *mended);
    }
    return written;
  }

  std::string_view ReadKey() {
    if (Peek() != '"') Fail("Missing a name in quotes");
    return ReadString(string_ends_.NextQuote(at_ + 1));
  }

  void ReadWord() {
    const std::string_view word = LeadingWord(text_.substr(at_));
    if (at_ + word.size() == text_.size()) throw Stopped(Status::kCutOff);
    if (!IsJsonNumber(word) && !IsJsonLiteral(word)) {
      if (!IsWordForNoNumber(word)) Fail("Invalid value");
      Replace(at_, at_ + word.size(), "\"\"");
    }
    at_ += word.size();
  }

  void ReadMembers() {
    // An event has one name. Searching for the end of each of many would take quadratic time.
    bool awaits_name = place_ == JsonPlace::kEvent && open_.size() == 2;
    while (!Accept('}')) {
      const bool is_event_name = ReadKey() == "name" && std::exchange(awaits_name, false);
      if (!Accept(':')) Fail("Missing a colon after a name");
      ReadValue(is_event_name);
      if (Peek() == '}') continue;
      const size_t comma = at_;
      if (!Accept(',')) Fail("Missing a comma or '}'");
      if (Peek() == '}') Replace(comma, comma + 1, "");
    }
  }

  void ReadElements() {
    if (Accept(']')) return;
    do {
      ReadValue();
    } while (Accept(','));
    if (!Accept(']')) Fail("Missing a comma or ']'");
  }

  const std::string_view text_;
  const JsonPlace place_;
  StringEnds string_ends_;
  std::string open_;  // The brackets around `at_`, from the one around the value.
  size_t at_ = 0;
  size_t copied_ = 0;  // The text before this is in the result.
  MendedValue result_;
};

}  // namespace

MendedValue MendValue(std::string_view text, JsonPlace place) { return Mender(text, place).Run(); }

}  // namespace xplainer::chrome
