#include "run/comm/tcp/handshake.h"

#include <sodium.h>

#include <algorithm>

#include "base/error.h"

namespace convoy::tcp {
namespace {

// BLAKE2b, which with a key is a message authentication code.
Digest digest_of(const std::string& text, const Digest& key = {}) {
  Digest digest{};
  crypto_generichash(digest.data(), digest.size(),
                     reinterpret_cast<const unsigned char*>(text.data()), text.size(), key.data(),
                     key.size());
  return digest;
}

std::string claim(const Hello& hello) {
  return fmt::format("hello {} {} {} {} ", hello.rank, hello.size, hello.dialled.port,
                     hello.dialled.address.text());
}

}  // namespace

Digest random_digest() {
  Digest digest{};
  randombytes_buf(digest.data(), digest.size());
  return digest;
}

bool equal(const Digest& a, const Digest& b) { return crypto_verify_32(a.data(), b.data()) == 0; }

Name Name::of(const std::string& text) {
  Name name;
  text.copy(name.letters.data(), name.letters.size());
  return name;
}

std::string Name::text() const { return {letters.begin(), std::ranges::find(letters, '\0')}; }

Credentials::Credentials(const std::string& job, const std::string& secret) {
  if (sodium_init() < 0) {
    throw Error("libsodium cannot start; check that /dev/urandom can be read");
  }
  job_ = digest_of("convoy rendezvous 3 " + job);
  key_ = digest_of(secret, job_);
}

Digest Credentials::sign(const std::string& purpose, const Digest& challenge) const {
  return digest_of(purpose + std::string(challenge.begin(), challenge.end()), key_);
}

Greeting Credentials::greet(const std::string& address, std::uint64_t secret_number) const {
  return {job_, random_digest(), Name::of(address), secret_number};
}

Hello Credentials::hello(const Greeting& greeting, int rank, int size,
                         const Dialled& dialled) const {
  Hello hello{rank, size, dialled, random_digest()};
  hello.proof = sign(claim(hello), greeting.challenge);
  return hello;
}

bool Credentials::is_genuine(const Greeting& greeting, const Hello& hello) const {
  return equal(hello.proof, sign(claim(hello), greeting.challenge));
}

// A stranger gets nothing signed, on which it could try guesses at the secret.
Answer Credentials::answer(const Hello& hello, Verdict verdict) const {
  return {verdict, verdict == Verdict::wrong_secret ? Digest{} : sign("answer ", hello.challenge)};
}

bool Credentials::is_genuine(const Hello& hello, const Answer& answer) const {
  return equal(answer.proof, sign("answer ", hello.challenge));
}

}  // namespace convoy::tcp
