psmgate_folder(linktest USES base events fabric lanes peers)
