# Installs the systemd unit at `unit`, with the prefix that the install is really given.
file(READ "${unit}" text)
string(REPLACE "/usr/local" "${CMAKE_INSTALL_PREFIX}" text "${text}")
file(WRITE "$ENV{DESTDIR}${CMAKE_INSTALL_PREFIX}/lib/systemd/system/hetq.service" "${text}")
