/* Preloaded into a slurmd, this gives it the loopback address in OWN_ADDRESS. Slurm reaches every
   dynamic node on one port, at the address from which it has registered. */
#define _GNU_SOURCE
#include <arpa/inet.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

static int bind_own(int fd, in_port_t port) {
  struct sockaddr_in own = {.sin_family = AF_INET, .sin_port = port};
  inet_pton(AF_INET, getenv("OWN_ADDRESS"), &own.sin_addr);
  return (int)syscall(SYS_bind, fd, &own, sizeof own);
}

int bind(int fd, __CONST_SOCKADDR_ARG address, socklen_t size) {
  if (address.__sockaddr__->sa_family != AF_INET) return (int)syscall(SYS_bind, fd, address.__sockaddr__, size);
  return bind_own(fd, address.__sockaddr_in__->sin_port);
}

int connect(int fd, __CONST_SOCKADDR_ARG address, socklen_t size) {
  if (address.__sockaddr__->sa_family == AF_INET) bind_own(fd, 0);
  return (int)syscall(SYS_connect, fd, address.__sockaddr__, size);
}
