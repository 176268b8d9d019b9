! Procedures to call from the prompt.
module physics
  implicit none
  type point
    real(8) :: x, y
  end type
contains
  integer function twice(n)
    integer, intent(in) :: n
    twice = 2 * n
  end function
  real(8) function scaled(x, factor)
    real(8), value :: x
    real, optional :: factor
    scaled = x
    if (present(factor)) scaled = x * factor
  end function
  real(8) function total(values)
    real(8), intent(in) :: values(:)
    total = sum(values) + 1000 * size(values)
  end function
  real(8) function corner(values, n)
    integer :: n
    real(8) :: values(n, n)
    corner = values(n, 1)
  end function
  type(point) function middle(a, b)
    type(point), intent(in) :: a, b
    middle = point((a%x + b%x) / 2, (a%y + b%y) / 2)
  end function
  integer function width(text)
    character(*), intent(in) :: text
    width = len(text) * 100 + len_trim(text)
  end function
  complex(8) function turned(z)
    complex(8) :: z
    turned = z * (0, 1)
  end function
  subroutine bump(n)
    integer, intent(inout) :: n
    n = n + 1
  end subroutine
  subroutine host(n)
    integer :: n, hidden
    hidden = 10 * n
    print *, inner(0) ! @host
  contains
    integer function inner(j)
      integer :: j
      inner = j + hidden ! @inner
    end function
  end subroutine
end module

program calls
  use physics
  implicit none
  integer :: n = 4
  real(8) :: row(5) = [1, 2, 3, 4, 5], square(2, 2) = reshape([1, 2, 3, 4], [2, 2])
  real(8), allocatable :: heap(:)
  complex(8) :: z = (1, 2)
  character(8) :: name = 'ice'
  type(point) :: near = point(0, 0), far = point(4, 6)
  heap = [10, 20]
  print '(a,i0)', 'n=', n ! @look
  if (n < 0) print *, row, square, z, name, near, far, in_main(0)
  call host(n)
contains
  integer function in_main(j)
    integer :: j
    in_main = j + n
  end function
end program
