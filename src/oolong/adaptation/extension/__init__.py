"""The parts of extending an encoder's vocabulary, which `adaptation.extending` puts together."""
