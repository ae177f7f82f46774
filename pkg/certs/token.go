package certs

import (
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"strings"
	"time"
)

// FromToken describes a bearer token that expires as if it were a certificate.
// Its SHA256 is of the claims alone, so it tells nothing of the signature that makes the token work.
func FromToken(token string) (Certificate, bool) {
	parts := strings.Split(strings.TrimSpace(token), ".")
	if len(parts) != 3 {
		return Certificate{}, false
	}
	var claims struct {
		Subject string  `json:"sub"`
		Issuer  string  `json:"iss"`
		Issued  float64 `json:"iat"`
		Expires float64 `json:"exp"`
	}
	const endOf9999 = 253402300799
	payload, err := base64.RawURLEncoding.DecodeString(parts[1])
	if err != nil || json.Unmarshal(payload, &claims) != nil || claims.Expires <= 0 || claims.Expires > endOf9999 {
		return Certificate{}, false
	}
	sum := sha256.Sum256(payload)
	return Certificate{
		SHA256:    hex.EncodeToString(sum[:]),
		Subject:   "CN=" + nameEscaper.Replace("token of "+claims.Subject),
		Issuer:    "CN=" + nameEscaper.Replace(claims.Issuer),
		Serial:    "0",
		NotBefore: time.Unix(int64(min(max(claims.Issued, 0), claims.Expires)), 0).UTC(),
		NotAfter:  time.Unix(int64(claims.Expires), 0).UTC(),
	}, true
}
