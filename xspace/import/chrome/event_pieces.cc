#include "xspace/import/chrome/event_pieces.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "xspace/base/parallel.h"
#include "xspace/import/chrome/json_repair.h"
#include "xspace/import/chrome/json_tokens.h"

namespace xplainer::chrome {
namespace {

// One thread at a time reads, and cannot feed more than these.
constexpr int kMostThreads = 8;
// The others go on for this long while one thread is held up.
constexpr size_t kPiecesPerThread = 4;

// The position after the last brace that `, {"` follows; 0 if there is none.
size_t LastLikelyEventEnd(std::string_view text) {
  for (size_t at = text.rfind('{'); at != std::string_view::npos && at > 0;
       at = text.rfind('{', at - 1)) {
    const std::string_view after = text.substr(at + 1);
    std::string_view before = WithoutTrailingSpace(text.substr(0, at));
    if (!after.substr(LeadingSpace(after)).starts_with('"')) continue;
    if (!absl::ConsumeSuffix(&before, ",")) continue;
    before = WithoutTrailingSpace(before);
    if (before.ends_with('}')) return before.size();
  }
  return 0;
}

}  // namespace

EventPieces::EventPieces(JsonStream& stream, TextTable& texts, size_t piece_bytes)
    : stream_(stream),
      texts_(texts),
      piece_bytes_(piece_bytes),
      parsers_(std::min(ThreadCount(), kMostThreads)),
      pieces_(kPiecesPerThread * parsers_.size()) {}

void EventPieces::Read(Keep keep) {
  taken_ = kept_ = 0;
  found_no_cut_ = is_stopped_ = false;
  for (Piece& piece : pieces_) piece.is_ready = false;
  const bool is_one_piece = stream_.is_drained() && stream_.unread().size() <= piece_bytes_;
  ParallelFor(is_one_piece ? 1 : parsers_.size(), [&](size_t thread) {
    try {
      while (Piece* piece = TakePiece()) {
        Parse(ParserOf(thread), *piece);
        KeepInOrder(*piece, keep);
      }
    } catch (...) {
      Stop();
      throw;
    }
  });
  if (kept_ == taken_) return;
  std::string unused(PieceAt(kept_).unparsed);
  for (size_t index = kept_ + 1; index < taken_; ++index) unused += PieceAt(index).text;
  stream_.PutBack(unused);
}

EventParser& EventPieces::ParserOf(size_t thread) {
  if (!parsers_[thread]) parsers_[thread] = std::make_unique<EventParser>(texts_);
  return *parsers_[thread];
}

EventPieces::Piece* EventPieces::TakePiece() {
  const std::scoped_lock stream_lock(stream_mutex_);
  if (found_no_cut_) return nullptr;
  Piece& piece = PieceAt(taken_);
  {
    std::unique_lock lock(order_mutex_);
    ring_has_room_.wait(lock, [&] { return is_stopped_ || taken_ - kept_ < pieces_.size(); });
    if (is_stopped_) return nullptr;
  }
  piece.buffer.resize(piece_bytes_);
  const std::string_view text(piece.buffer.data(), stream_.Take(piece.buffer));
  piece.text = piece.unparsed = text.substr(0, LastLikelyEventEnd(text));
  stream_.PutBack(text.substr(piece.text.size()));
  found_no_cut_ = piece.text.empty();
  if (found_no_cut_) return nullptr;
  ++taken_;
  return &piece;
}

void EventPieces::Parse(EventParser& parser, Piece& piece) {
  piece.repairs = 0;
  std::string_view rest = piece.text;
  if (parser.Parse(rest.substr(LeadingSeparators(rest)), piece.parsed)) {
    piece.unparsed = {};
    return;
  }
  std::string mended;
  size_t repairs = 0;
  while (true) {
    rest.remove_prefix(LeadingSeparators(rest));
    if (!rest.starts_with('{')) break;
    const MendedValue event = MendValue(rest, JsonPlace::kEvent);
    if (event.status != MendedValue::Status::kWhole) break;
    // What the next piece holds may show that a quote in it was misread.
    if (event.reached_end_of_text && event.end < rest.size()) break;
    absl::StrAppend(&mended, mended.empty() ? "" : ",", event.json);
    repairs += event.repairs;
    rest.remove_prefix(event.end);
  }
  if (!parser.Parse(mended, piece.parsed)) return;
  piece.unparsed = rest;
  piece.repairs = repairs;
}

void EventPieces::KeepInOrder(Piece& piece, Keep keep) {
  const std::scoped_lock lock(order_mutex_);
  piece.is_ready = true;
  while (!is_stopped_ && PieceAt(kept_).is_ready) {
    Piece& next = PieceAt(kept_);
    next.is_ready = false;
    keep(next.parsed, next.repairs);
    is_stopped_ = !next.unparsed.empty();
    if (!is_stopped_) ++kept_;
  }
  ring_has_room_.notify_all();
}

void EventPieces::Stop() {
  const std::scoped_lock lock(order_mutex_);
  is_stopped_ = true;
  ring_has_room_.notify_all();
}

}  // namespace xplainer::chrome
