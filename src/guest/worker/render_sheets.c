#include "render_sheets.h"

#include "hutch/base/fd.h"
#include "hutch/base/memory.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#define LIBRARY "xmlns:library=\"http://openoffice.org/2000/library\""

/* Lengths are in hundredths of a millimetre. A page is at most 2,000 by 1,400 pixels at 96 dpi, and
 * has room for the headings and for text that runs over from the last column. An error that
 * is not caught would leave LibreOffice waiting. */
static const char macro[] =
    "<script:module xmlns:script=\"http://openoffice.org/2000/script\" script:name=\"Sheets\" "
    "script:language=\"StarBasic\"><![CDATA[\n"
    "Function Setting(key, value)\n"
    "  Dim made As New com.sun.star.beans.PropertyValue\n"
    "  made.Name = key : made.Value = value : Setting = made\n"
    "End Function\n"
    "Function Larger(a, b)\n"
    "  Larger = IIf(a > b, a, b)\n"
    "End Function\n"
    "Function Within(least, value, most)\n"
    "  Within = CLng(IIf(value > most, most, Larger(least, value)))\n"
    "End Function\n"
    "Sub Fit(book, sheet)\n"
    "  On Error GoTo Finish\n"
    "  used = sheet.createCursor() : used.gotoEndOfUsedArea(False)\n"
    "  across = used.Position.X + used.Size.Width : down = used.Position.Y + used.Size.Height\n"
    "  For i = 0 To sheet.DrawPage.Count - 1\n"
    "    shape = sheet.DrawPage.getByIndex(i)\n"
    "    across = Larger(across, shape.Position.X + shape.Size.Width)\n"
    "    down = Larger(down, shape.Position.Y + shape.Size.Height)\n"
    "  Next\n"
    "  page = book.createInstance(\"com.sun.star.style.PageStyle\")\n"
    "  book.StyleFamilies.getByName(\"PageStyles\").insertByName(\"hutch \" & sheet.Name, page)\n"
    "  page.Width = Within(21000, across + 6000, 52900)\n"
    "  page.Height = Within(6000, down * 1.02 + 4000, 37000)\n"
    "  page.IsLandscape = page.Width > page.Height\n"
    "  page.LeftMargin = 300 : page.RightMargin = 300\n"
    "  page.TopMargin = 300 : page.BottomMargin = 300\n"
    "  page.PrintGrid = True : page.PrintHeaders = True : page.PrintDownFirst = False\n"
    "  page.FooterIsOn = False : page.HeaderIsOn = True\n"
    "  header = page.RightPageHeaderContent\n"
    "  header.LeftText.String = sheet.Name : header.CenterText.String = \"\"\n"
    "  page.RightPageHeaderContent = header\n"
    "  sheet.PageStyle = page.Name\n"
    "  sheet.setPrintAreas(Array()) : sheet.removeAllManualPageBreaks()\n"
    "Finish:\n"
    "End Sub\n"
    "Sub Convert(source, pdf)\n"
    "  On Error GoTo Finish\n"
    "  book = StarDesktop.loadComponentFromURL(source, \"_blank\", 0, _\n"
    "      Array(Setting(\"Hidden\", True)))\n"
    "  For n = 0 To book.Sheets.Count - 1\n"
    "    Fit(book, book.Sheets.getByIndex(n))\n"
    "  Next\n"
    "  book.storeToURL(pdf, Array(Setting(\"FilterName\", \"calc_pdf_Export\")))\n"
    "  book.close(True)\n"
    "Finish:\n"
    "End Sub\n"
    "Sub Export(source, pdf)\n"
    "  Convert(source, pdf)\n"
    "  StarDesktop.terminate()\n"
    "End Sub\n"
    "]]></script:module>\n";

/* One with no content is a directory. */
static const struct {
    const char *path;
    const char *content;
} files[] = {
    {""},
    {"user"},
    {"user/basic"},
    {"user/basic/Standard"},
    /* Or else the first start would put its own empty library in the place of ours. */
    {"user/registrymodifications.xcu",
     "<oor:items xmlns:oor=\"http://openoffice.org/2001/registry\">"
     "<item oor:path=\"/org.openoffice.Setup/Office\"><prop oor:name=\"ooSetupInstCompleted\">"
     "<value>true</value></prop></item></oor:items>"},
    {"user/basic/script.xlc",
     "<library:libraries " LIBRARY "><library:library library:name=\"Standard\" "
     "library:link=\"false\"/></library:libraries>"},
    {"user/basic/Standard/script.xlb",
     "<library:library " LIBRARY " library:name=\"Standard\">"
     "<library:element library:name=\"Sheets\"/></library:library>"},
    {"user/basic/Standard/Sheets.xba", macro},
};

static int make(const char *path, const char *content)
{
    if (!content)
        return mkdir(path, 0700) < 0 ? -errno : 0;
    auto_close int fd = fd_open(AT_FDCWD, path, O_WRONLY | O_CREAT | O_EXCL, 0600);
    return fd < 0 ? fd : fd_write_all(fd, content, strlen(content));
}

int sheets_install_macro(const char *profile)
{
    int rc = 0;
    for (size_t i = 0; rc == 0 && i < COUNT_OF(files); i++) {
        auto_free char *path = memory_format("%s/%s", profile, files[i].path);
        rc = make(path, files[i].content);
    }
    return rc;
}

char *sheets_macro_call(const char *source, const char *pdf)
{
    return memory_format("macro:///Standard.Sheets.Export(\"%s\",\"%s\")", source, pdf);
}
