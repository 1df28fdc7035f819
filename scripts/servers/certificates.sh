# shellcheck shell=bash
# Throwaway certificates for scripts/with-servers.

# make_certificates FOLDER: writes ca.pem, other-ca.pem, and server.pem with server.key.
make_certificates() {
    mkdir -m 755 "$1"
    cd "$1" || return
    # The system's own configuration would add extensions of its choosing.
    cat >openssl.cnf <<'END'
[req]
distinguished_name = name
[name]
[authority]
basicConstraints = critical, CA:true
keyUsage = critical, keyCertSign, cRLSign
subjectKeyIdentifier = hash
[server]
basicConstraints = critical, CA:false
keyUsage = critical, digitalSignature
extendedKeyUsage = serverAuth
subjectAltName = DNS:localhost
subjectKeyIdentifier = hash
authorityKeyIdentifier = keyid
END
    local name request=(openssl req -config openssl.cnf -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes)
    for name in ca other-ca; do
        "${request[@]}" -x509 -days 90 -extensions authority -subj "/CN=Onefold test $name" -keyout $name.key -out $name.pem
    done
    "${request[@]}" -subj /CN=localhost -keyout server.key -out server.csr
    openssl x509 -req -in server.csr -days 90 -CA ca.pem -CAkey ca.key -CAcreateserial \
        -extfile openssl.cnf -extensions server -out server.pem
}
