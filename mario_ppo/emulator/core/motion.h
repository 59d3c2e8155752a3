/* What has moved between two pictures, once the scrolling of the screen is taken out.
 * It reads only the pictures. emulator/motion.py does the same for nes-py's. */
#ifndef MOTION_H
#define MOTION_H

#include "picture.h"

enum { MOST_SCROLL = 16 };      /* pixels */
enum { SCROLL_LINE_PITCH = 8 }; /* the scrolling is measured on every eighth line from the top */

/* Replace each wanted line of `earlier` with 255 where `now` differs from it, and 0 elsewhere.
 * Both canvases hold the wanted lines of `now`, and those include the lines that measure the scrolling. */
void mark_motion(Canvas *earlier, const Canvas *now);

#endif
