// A board's shell on Verilator, with its serial pins on a socket and a file on its ADC's.
//
// Arguments: the listening socket, clocks a bit, ADC clocks a core clock, the file of 16-bit codes.
// It serves one host after another, and ends when its standard input closes.
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <cmath>
#include <deque>
#include <fstream>
#include <string>
#include <vector>

#include "Vtop.h"

namespace {

class Board {
 public:
  std::deque<uint8_t> to_board;
  std::string to_host;

  Board(VerilatedContext* context, int bit_clocks, double adc_ratio, const char* codes)
      : pins(context), bit_clocks(bit_clocks), adc_ratio(adc_ratio) {
    std::ifstream file(codes, std::ios::binary);
    for (uint16_t code; file.read(reinterpret_cast<char*>(&code), 2);) adc_codes.push_back(code);
    pins.baud_step = std::llround(std::ldexp(1.0, 32) / bit_clocks);
    pins.rx = pins.sys_rst = pins.adc_rst = 1;
    for (int clock = 0; clock < 8; ++clock) tick();
    pins.sys_rst = pins.adc_rst = 0;
    run(16 * bit_clocks);  // the receiver must see the line idle
  }

  void run(int clocks) {
    while (clocks--) {
      drive_rx();
      tick();
      watch_tx();
    }
  }

 private:
  Vtop pins;
  const int bit_clocks;
  const double adc_ratio;
  std::vector<uint16_t> adc_codes;  // the two inputs in turn, played round and round
  size_t adc_at = 0;
  double adc_owed = 0;
  unsigned rx_bits = 0, tx_byte = 0;
  int rx_clocks = 0, tx_clocks = -1;

  void edge(CData& clock) {
    clock = 0;
    pins.eval();
    clock = 1;
    pins.eval();
  }

  void tick() {
    for (adc_owed += adc_codes.empty() ? 0 : adc_ratio; adc_owed >= 1; --adc_owed) {
      pins.adc_first = adc_codes[adc_at];
      pins.adc_second = adc_codes[adc_at + 1];
      adc_at = (adc_at + 2) % adc_codes.size();
      edge(pins.adc_clk);
    }
    edge(pins.sys_clk);
  }

  void drive_rx() {
    if (rx_clocks && --rx_clocks) return;
    if (!rx_bits && !to_board.empty()) {
      rx_bits = 0x200 | to_board.front() << 1;  // between a start bit and a stop bit
      to_board.pop_front();
    }
    if (!rx_bits) return;
    pins.rx = rx_bits & 1;
    rx_bits >>= 1;
    rx_clocks = bit_clocks;
  }

  void watch_tx() {
    if (tx_clocks < 0 && pins.tx) return;
    if (++tx_clocks % bit_clocks != bit_clocks / 2) return;
    if (tx_clocks / bit_clocks < 9) {
      tx_byte = tx_byte >> 1 | pins.tx << 7;
    } else {
      to_host += char(tx_byte);
      tx_clocks = -1;
    }
  }
};

}  // namespace

int main(int count, char** arguments) {
  VerilatedContext context;
  context.commandArgs(count, arguments);
  context.randReset(2);  // so that a missing reset shows
  context.randSeed(1);
  Board board(&context, atoi(arguments[2]), atof(arguments[3]), arguments[4]);
  const int listener = atoi(arguments[1]);
  for (int host = -1;;) {
    pollfd waits[] = {{0, POLLIN, 0}, {host < 0 ? listener : host, POLLIN, 0}};
    poll(waits, 2, host < 0 ? -1 : 0);
    if (waits[0].revents) return 0;
    if (waits[1].revents && host < 0) {
      host = accept(listener, nullptr, nullptr);
    } else if (waits[1].revents) {
      uint8_t bytes[4096];
      const ssize_t size = recv(host, bytes, sizeof bytes, 0);
      if (size > 0) {
        board.to_board.insert(board.to_board.end(), bytes, bytes + size);
      } else {
        close(host);
        host = -1;
      }
    }
    board.run(1024);
    if (!board.to_host.empty()) send(host, board.to_host.data(), board.to_host.size(), MSG_NOSIGNAL);
    board.to_host.clear();
  }
}
