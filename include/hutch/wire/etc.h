/* What every image's /etc says of the session's name and network. */
#pragma once

#define ETC_HOSTNAME "sandbox"
#define ETC_HOSTS "127.0.0.1 localhost\n127.0.1.1 " ETC_HOSTNAME "\n::1 localhost ip6-localhost\n"
#define ETC_RESOLV_CONF "nameserver 127.0.0.1\n"
