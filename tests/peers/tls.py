"""Throw-away certificates for servers on loopback."""

import subprocess


def self_signed(folder, addresses=("127.0.0.1",)):
    """Return a certificate and its key. It serves as authority, server and client alike."""
    certificate, key = folder / "tls.crt", folder / "tls.key"
    names = ",".join(f"IP:{address}" for address in addresses)
    command = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -days 2 -subj /CN=test"
    extensions = ["-addext", f"subjectAltName={names}", "-addext", "extendedKeyUsage=serverAuth,clientAuth"]
    subprocess.run(
        [*command.split(), *extensions, "-keyout", key, "-out", certificate],
        check=True,
        capture_output=True,
        timeout=30,
    )
    return certificate, key
