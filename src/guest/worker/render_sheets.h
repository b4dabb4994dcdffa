/* On paper, a wide sheet would be cut between its columns and through its charts. LibreOffice's
 * command line cannot change that, so a macro in its profile gives each sheet pages that fit it. */
#pragma once

/* Writes the macro into the profile in the current directory. */
int sheets_install_macro(const char *profile);

/* The argument for LibreOffice that runs it. Both are URLs. */
char *sheets_macro_call(const char *source, const char *pdf);
