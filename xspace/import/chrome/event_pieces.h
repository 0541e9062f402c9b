#pragma once

#include <condition_variable>
#include <cstddef>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "xspace/import/chrome/event_parser.h"
#include "xspace/import/chrome/json_stream.h"

namespace xplainer::chrome {

// Parses an array of events on several threads. Each in turn reads a piece of text, and parses it
// while it is still in that core's cache and the next thread reads on.
//
// A piece is cut where an event seems to end. A string or an argument can look the same, which
// shows when the piece is parsed; that piece and the later ones are then put back.
class EventPieces {
 public:
  // Receives events in the order of the file, on one thread at a time.
  using Keep = absl::FunctionRef<void(const ParsedEvents& parsed, size_t repairs)>;

  EventPieces(JsonStream& stream, TextTable& texts, size_t piece_bytes);

  // Reads from between two events until something is in the way: the end of the array or the file,
  // a fault, a wrong cut or an event that is larger than a piece. Leaves the stream before it.
  void Read(Keep keep);

  // For the events that Read leaves.
  EventParser& parser() { return ParserOf(0); }

 private:
  struct Piece {
    std::string buffer;
    std::string_view text;      // In `buffer`.
    std::string_view unparsed;  // The end of `text`.
    ParsedEvents parsed;
    size_t repairs = 0;
    bool is_ready = false;
  };

  EventParser& ParserOf(size_t thread);
  Piece& PieceAt(size_t index) { return pieces_[index % pieces_.size()]; }
  // Null when there is no more to do.
  Piece* TakePiece();
  static void Parse(EventParser& parser, Piece& piece);
  void KeepInOrder(Piece& piece, Keep keep);
  void Stop();

  JsonStream& stream_;
  TextTable& texts_;
  const size_t piece_bytes_;
  std::vector<std::unique_ptr<EventParser>> parsers_;  // One for each thread.
  std::vector<Piece> pieces_;                          // A ring.

  std::mutex stream_mutex_;  // Guards the stream and the next two.
  size_t taken_ = 0;
  bool found_no_cut_ = false;

  std::mutex order_mutex_;  // Guards the rest, and `is_ready`.
  std::condition_variable ring_has_room_;
  size_t kept_ = 0;
  bool is_stopped_ = false;
};

}  // namespace xplainer::chrome
