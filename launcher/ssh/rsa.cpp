#include "launcher/ssh/rsa.hpp"

#include <openssl/core_names.h>
#include <openssl/evp.h>
#include <openssl/param_build.h>

#include <memory>

#include "launcher/ssh/encoding.hpp"

namespace muster::ssh {
namespace {

template <typename Type>
using Owned = std::unique_ptr<Type, void (*)(Type*)>;

Owned<BIGNUM> take_big_number(std::string_view& bytes) {
  const std::string_view digits = take_string(bytes);
  Owned<BIGNUM> number(BN_bin2bn(unsigned_bytes(digits), static_cast<int>(digits.size()), nullptr), BN_clear_free);
  if (!number) throw std::bad_alloc();
  BN_set_flags(number.get(), BN_FLG_CONSTTIME);
  return number;
}

/// d mod (prime - 1), which the file leaves out.
Owned<BIGNUM> exponent_for(const BIGNUM* prime, const BIGNUM* d) {
  const Owned<BN_CTX> scratch(BN_CTX_new(), BN_CTX_free);
  const Owned<BIGNUM> modulus(BN_dup(prime), BN_clear_free);
  Owned<BIGNUM> exponent(BN_new(), BN_clear_free);
  const bool done = scratch && modulus && exponent && BN_sub_word(modulus.get(), 1) == 1 &&
                    BN_mod(exponent.get(), d, modulus.get(), scratch.get()) == 1;
  if (!done) exponent.reset();
  return exponent;
}

Owned<EVP_PKEY> make_key(std::string_view numbers) {
  const auto next = [&numbers] { return take_big_number(numbers); };
  const Owned<BIGNUM> n = next(), e = next(), d = next(), q_inverse = next(), p = next(), q = next();
  const Owned<BIGNUM> d_for_p = exponent_for(p.get(), d.get()), d_for_q = exponent_for(q.get(), d.get());
  const std::pair<const char*, const BIGNUM*> parts[] = {{OSSL_PKEY_PARAM_RSA_N, n.get()},
                                                         {OSSL_PKEY_PARAM_RSA_E, e.get()},
                                                         {OSSL_PKEY_PARAM_RSA_D, d.get()},
                                                         {OSSL_PKEY_PARAM_RSA_FACTOR1, p.get()},
                                                         {OSSL_PKEY_PARAM_RSA_FACTOR2, q.get()},
                                                         {OSSL_PKEY_PARAM_RSA_EXPONENT1, d_for_p.get()},
                                                         {OSSL_PKEY_PARAM_RSA_EXPONENT2, d_for_q.get()},
                                                         {OSSL_PKEY_PARAM_RSA_COEFFICIENT1, q_inverse.get()}};
  const Owned<OSSL_PARAM_BLD> builder(OSSL_PARAM_BLD_new(), OSSL_PARAM_BLD_free);
  bool complete = builder != nullptr;
  for (const auto& [name, number] : parts) {
    complete = complete && number != nullptr && OSSL_PARAM_BLD_push_BN(builder.get(), name, number) == 1;
  }
  const Owned<OSSL_PARAM> parameters(complete ? OSSL_PARAM_BLD_to_param(builder.get()) : nullptr, OSSL_PARAM_free);
  const Owned<EVP_PKEY_CTX> maker(EVP_PKEY_CTX_new_from_name(nullptr, "RSA", nullptr), EVP_PKEY_CTX_free);
  EVP_PKEY* key = nullptr;
  if (parameters && maker && EVP_PKEY_fromdata_init(maker.get()) == 1) {
    EVP_PKEY_fromdata(maker.get(), &key, EVP_PKEY_KEYPAIR, parameters.get());
  }
  return {key, EVP_PKEY_free};
}

}  // namespace

std::string sign_with_rsa(std::string_view numbers, std::string_view data) {
  const Owned<EVP_PKEY> key = make_key(numbers);
  const Owned<EVP_MD_CTX> signer(EVP_MD_CTX_new(), EVP_MD_CTX_free);
  if (!key || !signer || EVP_DigestSignInit(signer.get(), nullptr, EVP_sha512(), nullptr, key.get()) != 1) return "";
  size_t size = EVP_PKEY_get_size(key.get());
  std::string signature(size, '\0');
  const int result = EVP_DigestSign(signer.get(), reinterpret_cast<unsigned char*>(signature.data()), &size,
                                    unsigned_bytes(data), data.size());
  return result == 1 ? signature : "";
}

}  // namespace muster::ssh
