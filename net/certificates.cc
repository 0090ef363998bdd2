#include "net/certificates.h"

#include <absl/strings/str_join.h>
#include <arpa/inet.h>
#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/rand.h>
#include <openssl/x509v3.h>

#include <algorithm>
#include <array>
#include <ctime>
#include <memory>

#include "base/check.h"
#include "base/status.h"

namespace roundel::net {
namespace {

template <auto Free>
struct FreeWith {
  void operator()(auto* object) const { Free(object); }
};
using Bio = std::unique_ptr<BIO, FreeWith<BIO_free>>;
using Certificate = std::unique_ptr<X509, FreeWith<X509_free>>;
using Extension = std::unique_ptr<X509_EXTENSION, FreeWith<X509_EXTENSION_free>>;
using OctetString = std::unique_ptr<ASN1_OCTET_STRING, FreeWith<ASN1_OCTET_STRING_free>>;
using PrivateKey = std::unique_ptr<EVP_PKEY, FreeWith<EVP_PKEY_free>>;

void Must(bool succeeded) { CHECK(succeeded, "OpenSSL could not make a certificate"); }

// OpenSSL would otherwise ask the terminal.
int NoPassword(char* /*into*/, int /*room*/, int /*writing*/, void* /*data*/) { return -1; }

template <typename Owner, typename Read>
Owner FromPem(const std::string& pem, Read read) {
  const Bio text(BIO_new_mem_buf(pem.data(), static_cast<int>(pem.size())));
  Owner object(read(text.get(), nullptr, NoPassword, nullptr));
  ERR_clear_error();
  return object;
}

Certificate ParseCertificate(const std::string& pem) {
  return FromPem<Certificate>(pem, PEM_read_bio_X509);
}

// None if any of them is garbled or cut short.
std::vector<Certificate> ParseCertificates(const std::string& pem) {
  const Bio text(BIO_new_mem_buf(pem.data(), static_cast<int>(pem.size())));
  std::vector<Certificate> found;
  while (X509* next = PEM_read_bio_X509(text.get(), nullptr, NoPassword, nullptr)) {
    found.emplace_back(next);
  }
  if (ERR_GET_REASON(ERR_peek_last_error()) != PEM_R_NO_START_LINE) found.clear();
  ERR_clear_error();
  return found;
}

PrivateKey ParsePrivateKey(const std::string& pem) {
  return FromPem<PrivateKey>(pem, PEM_read_bio_PrivateKey);
}

std::string TakeText(BIO* memory) {
  std::string text(BIO_ctrl_pending(memory), '\0');
  Must(BIO_read(memory, text.data(), static_cast<int>(text.size())) > 0);
  return text;
}

bool IsIpAddress(const std::string& host) {
  return OctetString(a2i_IPADDRESS(host.c_str())) != nullptr;
}

// A certificate that is being made, for a new key.
class Draft {
 public:
  // Without an `issuer` it is its own.
  Draft(const std::string& subject, std::chrono::days lifetime, X509* issuer)
      : key_(EVP_PKEY_Q_keygen(nullptr, nullptr, "EC", "P-256")),
        certificate_(X509_new()),
        issuer_(issuer != nullptr ? issuer : certificate_.get()) {
    X509* const made = certificate_.get();
    uint64_t serial = 0;
    Must(key_ && RAND_bytes(reinterpret_cast<unsigned char*>(&serial), sizeof serial) == 1);
    Must(X509_set_version(made, X509_VERSION_3) == 1 && X509_set_pubkey(made, key_.get()) == 1);
    Must(ASN1_INTEGER_set_uint64(X509_get_serialNumber(made), serial) == 1);

    // It starts a day early, for clocks that are behind.
    Must(X509_time_adj_ex(X509_getm_notBefore(made), -1, 0, nullptr) != nullptr);
    const int days = static_cast<int>(lifetime.count());
    Must(X509_time_adj_ex(X509_getm_notAfter(made), days, 0, nullptr) != nullptr);

    // A store that trusts two clusters tells their authorities apart by name.
    const std::string name = fmt::format("{} {:016x}", subject, serial);
    Must(X509_NAME_add_entry_by_txt(X509_get_subject_name(made), "CN", MBSTRING_ASC,
                                    reinterpret_cast<const unsigned char*>(name.c_str()), -1, -1,
                                    0) == 1);
    Must(X509_set_issuer_name(made, X509_get_subject_name(issuer_)) == 1);
    Extend(NID_subject_key_identifier, "hash");
  }

  // `value` is as in OpenSSL's configuration files.
  void Extend(int kind, const std::string& value) {
    X509V3_CTX context{};
    X509V3_set_ctx(&context, issuer_, certificate_.get(), nullptr, nullptr, 0);
    const Extension extension(X509V3_EXT_conf_nid(nullptr, &context, kind, value.c_str()));
    Must(extension && X509_add_ext(certificate_.get(), extension.get(), -1) == 1);
  }

  EVP_PKEY* key() { return key_.get(); }

  Tls SignWith(EVP_PKEY* signer) {
    Must(X509_sign(certificate_.get(), signer, EVP_sha256()) > 0);
    const Bio text(BIO_new(BIO_s_mem()));
    Tls made;
    Must(PEM_write_bio_X509(text.get(), certificate_.get()) == 1);
    made.certificate = TakeText(text.get());
    Must(PEM_write_bio_PrivateKey(text.get(), key(), nullptr, nullptr, 0, nullptr, nullptr) == 1);
    made.key = TakeText(text.get());
    return made;
  }

 private:
  PrivateKey key_;
  Certificate certificate_;
  X509* issuer_;
};

}  // namespace

Tls MakeAuthority(std::chrono::days lifetime) {
  Draft draft("Roundel CA", lifetime, nullptr);
  draft.Extend(NID_basic_constraints, "critical,CA:TRUE,pathlen:0");
  draft.Extend(NID_key_usage, "critical,keyCertSign,cRLSign");
  return draft.SignWith(draft.key());
}

Tls Issue(const Tls& authority, const CertificateTerms& terms) {
  std::vector<std::string> names;
  names.reserve(terms.hosts.size());
  for (const std::string& host : terms.hosts) {
    names.push_back((IsIpAddress(host) ? "IP:" : "DNS:") + host);
  }
  const Certificate issuer = ParseCertificate(authority.certificate);
  Draft draft(terms.subject, terms.lifetime, issuer.get());
  draft.Extend(NID_authority_key_identifier, "keyid,issuer");
  draft.Extend(NID_basic_constraints, "critical,CA:FALSE");
  draft.Extend(NID_key_usage, "critical,digitalSignature");
  draft.Extend(NID_ext_key_usage, terms.also_for_clients ? "serverAuth,clientAuth" : "serverAuth");
  draft.Extend(NID_subject_alt_name, absl::StrJoin(names, ","));
  return draft.SignWith(ParsePrivateKey(authority.key).get());
}

absl::Status CheckCertificate(const std::string& pem) {
  if (!ParseCertificate(pem)) return Invalid("it is not a certificate in PEM");
  if (ParseCertificates(pem).empty()) return Invalid("one of its certificates is not whole");
  return absl::OkStatus();
}

absl::Status CheckTls(const Tls& tls) {
  RETURN_IF_ERROR(CheckCertificate(tls.certificate));
  const Certificate certificate = ParseCertificate(tls.certificate);
  const PrivateKey key = ParsePrivateKey(tls.key);
  if (!key) return Invalid("its key is not an unencrypted private key in PEM");
  if (EVP_PKEY_eq(X509_get0_pubkey(certificate.get()), key.get()) != 1) {
    return Invalid("it is the certificate of another key");
  }
  if (!Outlasts(tls.certificate, std::chrono::days(0))) return Invalid("it has expired");
  if (X509_cmp_current_time(X509_get0_notBefore(certificate.get())) > 0) {
    return Invalid("it is not valid yet; check this machine's clock");
  }
  if (!tls.authority.empty() && !IsSignedBy(tls.certificate, tls.authority)) {
    return Invalid("the CA beside it did not sign it");
  }
  return absl::OkStatus();
}

bool IsSignedBy(const std::string& certificate, const std::string& authority) {
  const Certificate subject = ParseCertificate(certificate);
  const auto has_signed = [&subject](const Certificate& issuer) {
    return X509_verify(subject.get(), X509_get0_pubkey(issuer.get())) == 1;
  };
  return subject && std::ranges::any_of(ParseCertificates(authority), has_signed);
}

std::vector<std::string> HostsIn(const std::string& certificate) {
  const Certificate parsed = ParseCertificate(certificate);
  if (!parsed) return {};
  const std::unique_ptr<GENERAL_NAMES, FreeWith<GENERAL_NAMES_free>> names(
      static_cast<GENERAL_NAMES*>(
          X509_get_ext_d2i(parsed.get(), NID_subject_alt_name, nullptr, nullptr)));
  std::vector<std::string> hosts;
  for (int i = 0; i < sk_GENERAL_NAME_num(names.get()); ++i) {
    int type = 0;
    const void* value = GENERAL_NAME_get0_value(sk_GENERAL_NAME_value(names.get(), i), &type);
    if (type != GEN_DNS && type != GEN_IPADD) continue;
    const auto* text = static_cast<const ASN1_STRING*>(value);
    const std::string bytes(reinterpret_cast<const char*>(ASN1_STRING_get0_data(text)),
                            ASN1_STRING_length(text));
    std::array<char, INET6_ADDRSTRLEN> address{};
    if (type == GEN_DNS) {
      hosts.push_back(bytes);
    } else if (bytes.size() == sizeof(in_addr) || bytes.size() == sizeof(in6_addr)) {
      const int family = bytes.size() == sizeof(in_addr) ? AF_INET : AF_INET6;
      hosts.emplace_back(inet_ntop(family, bytes.data(), address.data(), address.size()));
    }
  }
  return hosts;
}

bool NamesHost(const std::string& certificate, const std::string& host) {
  const Certificate parsed = ParseCertificate(certificate);
  if (!parsed) return false;
  if (IsIpAddress(host)) return X509_check_ip_asc(parsed.get(), host.c_str(), 0) == 1;
  return X509_check_host(parsed.get(), host.data(), host.size(), 0, nullptr) == 1;
}

std::chrono::sys_seconds ExpiryOf(const std::string& certificate) {
  const Certificate parsed = ParseCertificate(certificate);
  std::tm time{};
  if (!parsed || ASN1_TIME_to_tm(X509_get0_notAfter(parsed.get()), &time) != 1) return {};
  return std::chrono::sys_seconds(std::chrono::seconds(timegm(&time)));
}

bool Outlasts(const std::string& certificate, std::chrono::days time) {
  // In seconds, since the year 9999, which stands for never, does not fit in nanoseconds.
  return ExpiryOf(certificate) >
         std::chrono::floor<std::chrono::seconds>(std::chrono::system_clock::now()) + time;
}

}  // namespace roundel::net
