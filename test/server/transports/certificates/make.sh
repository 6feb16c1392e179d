#!/bin/sh
# How these files were made, with OpenSSL 3.0. They protect nothing: the keys are public.
# Every certificate but the authorities' is for the one key in key.pem.
set -eu
target=$(cd "$(dirname "$0")" && pwd)
scratch=$(mktemp -d)
trap 'rm -r "$scratch"' EXIT
cd "$scratch"
touch index
cat >ca.conf <<END
[ca]
default_ca = tests
[tests]
database = index
new_certs_dir = .
rand_serial = yes
unique_subject = no
default_md = sha256
copy_extensions = copy
policy = anything
[anything]
END

key() { openssl genpkey -algorithm EC -pkeyopt ec_paramgen_curve:P-256 -out "$1"; }

# NAME KEY ISSUER SUBJECT EXTENSION
certify() {
  openssl req -new -config /dev/null -utf8 -key "$2" -subj "$4" -addext "$5" -out request
  if [ "$1" = "$3" ]; then issuer=-selfsign; else issuer="-cert $3.pem"; fi
  openssl ca -batch -config ca.conf -notext -preserveDN -startdate 20200101000000Z -enddate 21200101000000Z \
    $issuer -keyfile "$3.key" -in request -out "$1.pem"
}
authority() { key "$1.key" && certify "$1" "$1.key" "$2" "/CN=$1" basicConstraints=critical,CA:true; }
client() { certify "$1" key.pem "$2" "$3" extendedKeyUsage=clientAuth; }

key key.pem
openssl pkey -in key.pem -aes256 -passout pass:burrow -out locked-key.pem
authority ca ca
authority branch ca
authority other other
certify server key.pem ca /CN=localhost subjectAltName=DNS:localhost,IP:127.0.0.1
client hare ca /O=Meadow/CN=hare
client ornate ca '/O=Hedge, Ditch/OU=a+OU=b/GN=Zoë/emailAddress=zoe@example.org'
client forged other /O=Meadow/CN=hare
client chained branch /O=Meadow/CN=hare
cat branch.pem >>chained.pem
openssl req -x509 -new -config /dev/null -key key.pem -subj /CN=renewed -days 36500 -out renewed.pem
cp ca.pem key.pem locked-key.pem server.pem hare.pem ornate.pem forged.pem chained.pem renewed.pem "$target"
