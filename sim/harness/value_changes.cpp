// Makes cocotb's simulator look for changed signals only when a port has changed.
//
// Its main loop calls VerilatedVpi::callValueCbs ten times a clock, and each call compares every
// watched signal through the VPI. The linker's --wrap puts a far cheaper test in front.
#include <cstdint>
#include <set>
#include <vector>

#include "verilated.h"
#include "verilated_syms.h"

namespace {

struct Word {
  const uint64_t* place;
  uint64_t seen;
};

// The aligned words that hold the signals which the VPI can reach.
std::vector<Word> public_words() {
  std::set<uintptr_t> places;
  for (const auto& scope : *Verilated::threadContextp()->scopeNameMap()) {
    if (!scope.second->varsp()) continue;
    for (const auto& named : *scope.second->varsp()) {
      const uintptr_t start = reinterpret_cast<uintptr_t>(named.second.datap());
      for (uintptr_t at = start / 8 * 8; at < start + named.second.totalSize(); at += 8)
        places.insert(at);
    }
  }
  std::vector<Word> words;
  for (uintptr_t at : places) {
    const uint64_t* place = reinterpret_cast<const uint64_t*>(at);
    words.push_back({place, ~*place});
  }
  return words;
}

}  // namespace

extern "C" bool __real__ZN12VerilatedVpi12callValueCbsEv();

extern "C" bool __wrap__ZN12VerilatedVpi12callValueCbsEv() {
  static std::vector<Word> words = public_words();
  uint64_t changes = 0;
  for (Word& word : words) {
    changes |= word.seen ^ *word.place;
    word.seen = *word.place;
  }
  return changes && __real__ZN12VerilatedVpi12callValueCbsEv();
}
