#!/usr/bin/env bash
# Makes these samples anew, with OpenSSL 3 and keytool. Their keys guard nothing. The password is "secret".
set -euo pipefail
cd "$(dirname "$0")"
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
rm -f ./*.{p12,jks,jceks,p7b,pem}

new() { openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 3650 -keyout "$work/$1.key" -out "$work/$1.crt" -subj "/CN=$1" "${@:2}"; }
new ca
new leaf -CA "$work/ca.crt" -CAkey "$work/ca.key"
new negative -set_serial -5
cp "$work/negative.crt" negative-serial.pem
cat "$work/leaf.crt" "$work/ca.crt" >"$work/chain.crt"

export12() { openssl pkcs12 -export -in "$work/chain.crt" -passout pass:secret -out "$@"; }
export12 openssl.p12 -inkey "$work/leaf.key"
export12 legacy.p12 -inkey "$work/leaf.key" -legacy
export12 keyless.p12 -nokeys
export12 clear.p12 -inkey "$work/leaf.key" -certpbe NONE
openssl crl2pkcs7 -nocrl -certfile "$work/chain.crt" -out pem.p7b
openssl crl2pkcs7 -nocrl -certfile "$work/chain.crt" -out der.p7b -outform DER
openssl x509 -in "$work/ca.crt" -addtrust serverAuth -out trusted.pem

for type in jks jceks p12; do
	store=(-keystore "java.$type" -storetype "${type/p12/pkcs12}" -storepass secret -noprompt)
	for name in one two; do keytool -genkeypair -keyalg EC -alias $name -dname CN=$name -validity 3650 -keypass secret "${store[@]}"; done
	[[ $type == jks ]] || keytool -genseckey -keyalg AES -keysize 128 -alias hidden -keypass secret "${store[@]}"
	keytool -importcert -alias ca -file "$work/ca.crt" "${store[@]}"
done
